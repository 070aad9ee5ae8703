#pragma once

namespace otel_gpu {

// For every vendor's hook, before it reads the options or attaches a source. Returns whether the
// tracer is started, by Python or by this call. Any thread, any number of times.
bool ensure_started() noexcept;

// What ensure_started() calls. It starts a run in a process that has no Python to do so.
using Starter = void (*)() noexcept;
void set_starter(Starter starter) noexcept;

}  // namespace otel_gpu
