#pragma once

#include <cuda.h>
#include <cupti.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/problems.h"

// NVIDIA's libraries are never linked, so one build serves every CUDA release, and none.
namespace otel_gpu::cuda {

struct Driver {
  decltype(&cuDriverGetVersion) get_version = nullptr;
  decltype(&cuDeviceGetCount) get_device_count = nullptr;
  decltype(&cuDeviceGet) get_device = nullptr;
  decltype(&cuDeviceGetName) get_name = nullptr;
  decltype(&cuDeviceGetAttribute) get_attribute = nullptr;
  decltype(&cuFuncGetAttribute) get_function_attribute = nullptr;
  decltype(&cuKernelGetAttribute) get_kernel_attribute = nullptr;
  decltype(&cuDeviceGetUuid) get_card_uuid = nullptr;
  decltype(&cuDeviceGetUuid) get_instance_uuid = nullptr;  // Differs from the card's under MIG.
  decltype(&cuStreamCreate) create_stream = nullptr;
  decltype(&cuMemAlloc) allocate = nullptr;
  decltype(&cuMemsetD32Async) fill = nullptr;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode = nullptr;

  // The driver that the program has loaded, if any.
  static std::optional<Driver> find();
  [[nodiscard]] bool initialised() const;
};

struct Cupti {
  void* handle = nullptr;
  decltype(&cuptiGetVersion) get_version = nullptr;
  decltype(&cuptiGetResultString) get_result_string = nullptr;
  decltype(&cuptiGetTimestamp) get_timestamp = nullptr;
  decltype(&cuptiGetDeviceId) get_device_id = nullptr;
  decltype(&cuptiGetCallbackName) get_callback_name = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiEnableDomain) enable_domain = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiGetGraphNodeId) get_node_id = nullptr;
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_unified_memory = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
  decltype(&cuptiActivityEnableDeviceGraph) enable_device_graphs = nullptr;  // Null in older ones.

  // The program's own copy, else NVIDIA's wheel for its CUDA release, else the toolkit's. This and
  // check() throw std::runtime_error with advice for the user.
  static Cupti load(const Driver& driver, const std::vector<std::string>& package_folders);
  [[nodiscard]] std::uint32_t version() const;
  void check(CUptiResult result) const;
  [[nodiscard]] SetupError explain(CUptiResult result) const;
};

}  // namespace otel_gpu::cuda
