#pragma once

#include "capture/tasks.h"

// Tells apart the asyncio tasks and greenlets of a thread, so that each keeps its own ranges.
namespace otel_gpu::python {

// Of the calling thread. It needs no GIL, as long as the interpreter is not shutting down.
TaskChain python_tasks() noexcept;

// From now on, ranges learn when a task is gone. Call it once, with the GIL.
void report_ended_tasks() noexcept;

// Tries both on contexts of its own. Call it from Python code, before python_tasks() is used.
bool python_tasks_work();

}  // namespace otel_gpu::python
