#pragma once

#include "base/api.h"
#include "base/clock.h"
#include "base/wakeup.h"

// The default action of SIGTERM, SIGINT and SIGHUP would end the process with its last data unsent.
// Where the program has that default, we halt the program and put the signal off briefly. The
// process still dies of it, even if no thread of ours can run: a timer sends it again.
namespace otel_gpu::termination {

// For as long as a run has something to send. A signal then wakes its thread.
void allow_deferring(Wakeup& run);
// Once a GPU is used.
void defer_signals();

OTEL_GPU_API bool requested();
OTEL_GPU_API Nanos requested_at();
// For one thread of Python's. A signal or the end of the run cuts it short.
OTEL_GPU_API void wait(Nanos at_most);

// With nothing left to send, a signal acts at once again, one that was put off too.
void stop_deferring();

// The same for a moment, since the new program would forget a signal that was put off.
OTEL_GPU_API void before_exec();
OTEL_GPU_API void after_failed_exec();

}  // namespace otel_gpu::termination
