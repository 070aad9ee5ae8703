#include "lifecycle/termination.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "base/clock.h"

namespace otel_gpu::termination {
namespace {

constexpr Nanos kGrace = 2 * kSecond;
// Python has a handler of its own for SIGINT, but other programs die of Ctrl-C.
constexpr std::array kSignals{SIGTERM, SIGINT, SIGHUP};

std::atomic<int> received{0};  // The first signal, which is the one that the process dies of.
std::atomic<Nanos> received_at{0};
std::atomic<bool> deferring{false};
pid_t owner = 0;
std::array<timer_t, SIGTERM + 1> timers;  // By signal.

using Handler = void (*)(int);

Handler current_handler(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

timer_t& timer_for(int signal) { return timers[static_cast<std::size_t>(signal)]; }

void send_again_after(int signal, Nanos delay) {
  const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = delay / kSecond, .tv_nsec = 0}};
  timer_settime(timer_for(signal), 0, &once, nullptr);
}

// Further signals change nothing: `timeout` and job launchers send to a process and to its group.
bool put_off(int signal) {
  // A child that was forked behind our back, or one that is about to exec.
  if (getpid() != owner) return false;
  Nanos first = 0;
  if (!received_at.compare_exchange_strong(first, now()))
    return deferring && now() - first < kGrace;
  received = signal;
  send_again_after(signal, kGrace);
  return deferring;
}

void on_signal(int signal);

void restore_default(int signal) {
  if (current_handler(signal) == on_signal) static_cast<void>(std::signal(signal, SIG_DFL));
}

void on_signal(int signal) {
  // A later handler may be passing the signal on to us, and then the decision is its own.
  if (current_handler(signal) != on_signal) return;
  const int saved_errno = errno;
  if (!put_off(signal)) {
    restore_default(signal);
    kill(getpid(), signal);
  }
  errno = saved_errno;
}

}  // namespace

void defer_signals() {
  // The kernel ignores a default signal for a container's first process.
  if (getpid() == 1) return;
  owner = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    received = 0;
    received_at = 0;
    for (const int signal : kSignals) restore_default(signal);
  });
  for (const int signal : kSignals) {
    sigevent expiry{};
    expiry.sigev_notify = SIGEV_SIGNAL;
    expiry.sigev_signo = signal;
    if (current_handler(signal) == SIG_DFL &&
        timer_create(CLOCK_MONOTONIC, &expiry, &timer_for(signal)) == 0) {
      static_cast<void>(std::signal(signal, on_signal));
    }
  }
}

bool requested() { return received != 0; }

Nanos requested_at() { return received_at; }

void stop_deferring() {
  deferring = false;
  const int signal = received.exchange(0);
  if (signal == 0) return;
  received_at = 0;
  send_again_after(signal, 0);  // Never, in case the program has set a handler since.
  restore_default(signal);
  kill(getpid(), signal);
}

void allow_deferring() { deferring = true; }

}  // namespace otel_gpu::termination
