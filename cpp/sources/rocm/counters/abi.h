#pragma once

#include "sources/rocm/abi.h"

// The device counting service of rocprofiler-sdk 1.x. Whatever is added here needs a row in
// tests/abi/rocm_layout.cpp.
namespace otel_gpu::rocm {

inline constexpr Status kContextConflict = 12, kDispatchConflict = 31, kPermissionDenied = 40;
inline constexpr int kCounterInfoVersion = 1;

struct CounterInfo {
  Handle id;
  const char* name;
  const char* description;
  const char* block;
  const char* expression;
  std::uint8_t is_constant : 1;
  std::uint8_t is_derived : 1;
};

// Of one instance of a counter, since its context was started.
struct CounterRecord {
  std::uint64_t instance;
  double value;
  std::uint64_t dispatch;
  std::uint64_t user_data;
  Handle agent;
};

using SetCounterConfig = Status(Handle context, Handle config);
using ChooseCounters = void(Handle context, Handle agent, SetCounterConfig* set, void* data);
using TakeCounters = Status(Handle agent, Handle* counters, std::size_t count, void* data);

struct CountingFunctions {
  Status (*iterate_agent_supported_counters)(Handle agent, TakeCounters* take, void* data);
  Status (*query_counter_info)(Handle counter, int version, void* info);
  Status (*query_record_counter_id)(std::uint64_t instance, Handle* counter);
  Status (*create_counter_config)(Handle agent, Handle* counters, std::size_t count,
                                  Handle* config);
  Status (*configure_device_counting_service)(Handle context, Handle buffer, Handle agent,
                                              ChooseCounters* choose, void* data);
  Status (*sample_device_counting_service)(Handle context, std::uint64_t user_data, int flags,
                                           CounterRecord* records, std::size_t* count);
};

}  // namespace otel_gpu::rocm
