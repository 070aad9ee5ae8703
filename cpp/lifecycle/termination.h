#pragma once

#include "base/api.h"
#include "base/clock.h"

// The default action of SIGTERM, SIGINT and SIGHUP would end the process with its last data unsent.
// Where the program has left that default, we put the signal off briefly. The process still dies of
// it, even if no thread of ours can run: a timer sends it again.
namespace otel_gpu::termination {

void defer_signals();
OTEL_GPU_API bool requested();
Nanos requested_at();

// With nothing left to send, a signal acts at once again, one that was put off too.
void stop_deferring();
void allow_deferring();

}  // namespace otel_gpu::termination
