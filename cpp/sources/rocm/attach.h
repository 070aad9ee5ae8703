#pragma once

#include <cstdint>
#include <optional>

#include "base/api.h"
#include "model/event.h"
#include "sources/rocm/abi.h"

namespace otel_gpu::rocm {

// Answers rocprofiler_configure. `caller` is an address in the SDK that asks.
OTEL_GPU_API ConfigureResult* configure(const void* caller, std::uint32_t version) noexcept;

// Call once the tracer has started. If the runtime has started already this attaches now.
OTEL_GPU_API void prepare() noexcept;

// Whether the SDK has asked us, traced or not.
OTEL_GPU_API bool seen() noexcept;

// How we would describe the GPU at that bus, device and function, if the SDK has told us of it.
std::optional<Device> describe_gpu_at(std::uint32_t pci_location);

}  // namespace otel_gpu::rocm
