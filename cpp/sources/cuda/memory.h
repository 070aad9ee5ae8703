#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "capture/source.h"
#include "sources/cuda/calls.h"
#include "sources/cuda/devices.h"

namespace otel_gpu::cuda {

// Turns calls on device memory into allocations and frees.
class Memory {
 public:
  explicit Memory(Devices& devices) : devices_(devices) {}

  void decode(const HostCall& call, EventSink& sink);

 private:
  void allocate(std::uint64_t key, const void* owner, const HostCall& call, EventSink& sink);
  void release(std::uint64_t handle, const HostCall& call, EventSink& sink);

  Devices& devices_;
  // What cuMemCreate made is freed once its last handle and its last mapping are gone.
  std::unordered_map<std::uint64_t, unsigned> references_;
  std::map<std::uint64_t, std::uint64_t> mapped_handles_;
};

}  // namespace otel_gpu::cuda
