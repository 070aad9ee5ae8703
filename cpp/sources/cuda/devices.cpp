#include "sources/cuda/devices.h"

#include <cuda_occupancy.h>

#include <array>
#include <cstring>

#include "base/text.h"
#include "sources/cuda/counters/hardware.h"

namespace otel_gpu::cuda {
namespace {

cudaOccDeviceProp occupancy_limits(const Driver& driver, CUdevice device) {
  const auto get = [&](CUdevice_attribute attribute) {
    int value = 0;
    driver.get_attribute(&value, attribute, device);
    return value;
  };
  const auto bytes = [&](CUdevice_attribute attribute) {
    return static_cast<std::size_t>(get(attribute));
  };
  cudaOccDeviceProp limits;
  limits.computeMajor = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  limits.computeMinor = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  limits.maxThreadsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  limits.maxThreadsPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  limits.regsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  limits.regsPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  limits.warpSize = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  limits.numSms = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  limits.sharedMemPerBlock = bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  limits.sharedMemPerMultiprocessor =
      bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  limits.sharedMemPerBlockOptin = bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  limits.reservedSharedMemPerBlock = bytes(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  return limits;
}

std::string_view limit_in(unsigned factors) {
  if ((factors & OCC_LIMIT_REGISTERS) != 0) return "registers";
  if ((factors & OCC_LIMIT_SHARED_MEMORY) != 0) return "shared_memory";
  // The other limits count blocks, or leave the warps over that make no whole block.
  return "block_size";
}

// Resident warps as a share of the most that a multiprocessor can hold.
std::optional<Occupancy> occupancy(const cudaOccDeviceProp& limits, const KernelShape& shape) {
  const auto threads = static_cast<int>(shape.block[0] * shape.block[1] * shape.block[2]);
  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = limits.maxThreadsPerBlock;
  function.numRegs = static_cast<int>(shape.registers);
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;  // It ran, so it was allowed what it asked.
  function.maxDynamicSharedSizeBytes = shape.shared_memory;
  function.numBlockBarriers = 1;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &limits, &function, &state, threads,
                                              shape.shared_memory) != CUDA_OCC_SUCCESS) {
    return std::nullopt;
  }
  const int warps = (threads + limits.warpSize - 1) / limits.warpSize;
  const int resident = result.activeBlocksPerMultiprocessor * warps * limits.warpSize;
  const bool full = resident >= limits.maxThreadsPerMultiprocessor;
  return Occupancy{.share = static_cast<double>(resident) / limits.maxThreadsPerMultiprocessor,
                   .limit = full ? "" : limit_in(result.limitingFactors)};
}

}  // namespace

Device Devices::describe(std::uint32_t ordinal) const {
  CUdevice device = 0;
  CUuuid card{};
  CUuuid instance{};
  std::array<char, 256> name{};
  if (driver_.get_device(&device, static_cast<int>(ordinal)) != CUDA_SUCCESS ||
      driver_.get_card_uuid(&card, device) != CUDA_SUCCESS ||
      driver_.get_instance_uuid(&instance, device) != CUDA_SUCCESS ||
      driver_.get_name(name.data(), name.size() - 1, device) != CUDA_SUCCESS) {
    return {.id = "cuda-" + std::to_string(ordinal),
            .name = "CUDA device",
            .index = ordinal,
            .occupancy = {}};
  }
  const bool whole_card = std::memcmp(&card, &instance, sizeof card) == 0;
  return {.id = (whole_card ? "GPU-" : "MIG-") + format_uuid(&instance),
          .name = exportable(name.data(), name.size()),
          .index = ordinal,
          .occupancy = std::bind_front(occupancy, occupancy_limits(driver_, device)),
          .hardware = make_hardware(cupti_, ordinal)};
}

}  // namespace otel_gpu::cuda
