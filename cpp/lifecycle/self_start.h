#pragma once

#include "base/api.h"
#include "lifecycle/run.h"

// Under `otel-gpu run`, a process that no Python instruments starts a run by itself, at the first
// hook that a vendor calls.
namespace otel_gpu::lifecycle {

// Null if this process has none. It is never destroyed.
Run* self_started_run() noexcept;

// From now on only Python starts runs. One that has started by itself is ended first.
OTEL_GPU_API void leave_runs_to_python() noexcept;

}  // namespace otel_gpu::lifecycle
