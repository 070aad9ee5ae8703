#pragma once

#include <cstdint>
#include <utility>

#include "base/serial_map.h"
#include "model/names.h"
#include "sources/rocm/sdk.h"

namespace otel_gpu::rocm {

// A dispatch names its kernel by an id, which the SDK explains when it loads the code.
void watch_kernel_symbols(const Sdk& sdk, Handle context);

struct Kernel {
  const Name* name = nullptr;
  std::uint32_t registers = 0;
  bool copies_or_fills = false;  // It is one of HIP's own.
};

// For the tracer thread only.
class Kernels {
 public:
  const Kernel& at(std::uint64_t id, Names& names) {
    if (std::exchange(generation_, names.generation()) != names.generation()) known_ = {};
    Kernel& kernel = known_[id];
    if (kernel.name == nullptr) kernel = describe(id, names);
    return kernel;
  }

  // Forgets what was unloaded before `reported_until`.
  void forget_unloaded(Nanos reported_until);

 private:
  static Kernel describe(std::uint64_t id, Names& names);

  SerialMap<Kernel> known_;
  std::uint32_t generation_ = 0;
};

}  // namespace otel_gpu::rocm
