#pragma once

#include <csignal>

#include "base/api.h"

// Stops the threads of a program that is dying, for good, while ours deliver its last data.
//
// A thread that is stopped at any instruction may hold a lock that the delivery needs. So each is
// interrupted by a signal, and looks at its own stack. In the program's code it stays where it is.
// In malloc, a driver or the tracer, it stays when that call returns. A driver's own threads never
// return, and our threads take no signal, so both run on.
namespace otel_gpu::halt {

inline constexpr int kSignal = SIGSTKFLT;  // Linux never sends it, so programs do not block it.

// A thread that is running Python is stopped by a hook of the interpreter's.
struct Interpreter {
  const void* code;  // Any address in it.
  // On the run's thread, as soon as the signal is known.
  void (*alert)();
  // These three are called in a thread's signal handler.
  void (*hook_this_thread)();
  bool (*runs_needed_code)();
  void (*release_lock)();
};
OTEL_GPU_API void set_interpreter(const Interpreter* interpreter);
void alert_interpreter();

// All but the first may be called in a signal handler.
void prepare();
void begin();
// Call it again now and then, for new threads and those that could not be stopped yet.
void stop_threads();
[[noreturn]] OTEL_GPU_API void stay();

}  // namespace otel_gpu::halt
