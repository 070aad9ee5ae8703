#pragma once

#include <cstdint>

#include "base/api.h"
#include "sources/rocm/abi.h"

namespace otel_gpu::rocm {

// Answers rocprofiler_configure. `caller` is an address in the SDK that asks.
OTEL_GPU_API ConfigureResult* configure(const void* caller, std::uint32_t version) noexcept;

// Call once the tracer has started. If the runtime has started already this attaches now.
void prepare() noexcept;

// Whether the SDK has asked us, traced or not.
bool seen() noexcept;

}  // namespace otel_gpu::rocm
