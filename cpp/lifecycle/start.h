#pragma once

#include "base/api.h"

// Under `otel-gpu run`, a process with no Python in charge traces itself into a recording.
namespace otel_gpu::lifecycle {

// Python takes charge, for good. A recording that has begun is finished first.
OTEL_GPU_API void stand_down() noexcept;

}  // namespace otel_gpu::lifecycle
