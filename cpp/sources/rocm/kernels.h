#pragma once

#include <cstdint>

#include "base/serial_map.h"
#include "model/names.h"
#include "sources/common/name_cache.h"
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
    Kernel& kernel = known_.valid_for(names)[id];
    if (kernel.name == nullptr) kernel = describe(id, names);
    return kernel;
  }

  // Forgets what was unloaded before `reported_until`.
  void forget_unloaded(Nanos reported_until, const Names& names);

 private:
  static Kernel describe(std::uint64_t id, Names& names);

  NameCache<SerialMap<Kernel>> known_;
};

}  // namespace otel_gpu::rocm
