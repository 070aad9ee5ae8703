#pragma once

#include "base/api.h"

// Under `otel-gpu run`, a process with no Python in charge traces itself into a recording.
namespace otel_gpu::lifecycle {

// For every vendor's hook, before it reads the options or attaches a source. Returns whether the
// tracer is started, by Python or by this call. Any thread, any number of times.
bool ensure_started() noexcept;

// Python takes charge, for good. A recording that has begun is finished first.
OTEL_GPU_API void stand_down() noexcept;

}  // namespace otel_gpu::lifecycle
