#pragma once

#include <array>
#include <csignal>

// Our handler stands in for the default action of the signals that end a job. The program still
// sees SIG_DFL, and gets the stand-in back whenever it sets SIG_DFL, as a handler does that passes
// a signal on.
namespace otel_gpu::default_action {

// Python has a handler of its own for SIGINT, but other programs die of Ctrl-C.
inline constexpr std::array kSignals{SIGTERM, SIGINT, SIGHUP};

// Linux never sends this one. We catch it while SIGTERM has the stand-in, which is how
// otel_gpu/cli/child.py can tell that from a handler of the program's.
inline constexpr int kMark = SIGSTKFLT;

using Handler = void (*)(int, siginfo_t*, void*);

// Call this first. It takes the loader's lock, and changes nothing yet that a program could see.
void redirect_libc();

// For this process only, and not for its children.
void stand_in(Handler handler);
void withdraw();

// These two are for a process that is dying. Its program can change no action from then on.
void take_over(int signal, Handler handler);
void die_of(int signal);

}  // namespace otel_gpu::default_action
