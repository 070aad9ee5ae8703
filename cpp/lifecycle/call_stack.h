#pragma once

#include <ucontext.h>

#include <cstdint>

namespace otel_gpu::halt {

enum class Code : std::uint8_t {
  program,
  system,       // The C and C++ runtimes. Their locks are held for one call at most.
  needed,       // The tracer, the drivers and the transports, whose locks and threads we need.
  interpreter,  // Python itself.
};

// Notes where each kind of code is loaded. `interpreter` is an address in Python, or null.
void survey_code(const void* interpreter) noexcept;

// What a thread was doing when a signal interrupted it. If it was running a handler of the
// program's, this is what it did before that.
struct CallStack {
  // For a signal handler. It reads no further than to a frame at the address `last_frame`.
  static CallStack of_this_thread(std::uintptr_t last_frame) noexcept;

  [[nodiscard]] bool is_a_needed_librarys_thread() const {
    return has_needed_code && returns_to == Code::system && outermost == Code::system;
  }

  // Null if the stack cannot be read.
  ucontext_t* interrupted = nullptr;
  // The kernel's way back to there, if a handler of the program's is in between.
  std::uintptr_t past_handlers = 0;

  // The innermost code that is not the system's.
  Code innermost = Code::system;
  Code outermost = Code::system;  // The system's counts here.
  bool in_system_function = false;
  bool has_needed_code = false;

  // Where the thread returns from all system and needed code. A driver's own thread never does.
  Code returns_to = Code::system;
  std::uintptr_t* return_address = nullptr;  // Null if it was not found.
};

}  // namespace otel_gpu::halt
