#pragma once

namespace otel_gpu::xpu {

// Traces Level Zero from when the program starts it, or now if it has. Call it again once the
// program may have loaded PTI, so that its own profiler and we can share that. Returns whether the
// machine has Level Zero's loader.
bool prepare() noexcept;

// Whether the program has started Level Zero.
bool seen() noexcept;

}  // namespace otel_gpu::xpu
