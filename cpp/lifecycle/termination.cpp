#include "lifecycle/termination.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "base/finally.h"
#include "lifecycle/default_action.h"
#include "lifecycle/halt.h"

namespace otel_gpu::termination {
namespace {

using default_action::die_of;
using default_action::kSignals;

constexpr Nanos kGrace = 2 * kSecond;
constexpr Nanos kTick = 10 * kMillisecond;

std::atomic<int> received{0};  // The first signal, which is the one that the process dies of.
std::atomic<Nanos> received_at{0};
std::atomic<bool> halted{false};
std::atomic<Wakeup*> deferring_for{nullptr};
Wakeup python;
pid_t owner = 0;
std::array<timer_t, SIGTERM + 1> timers;  // By signal.

timer_t& timer_for(int signal) { return timers[static_cast<std::size_t>(signal)]; }

// The timer's signal, and any other: untraced, the program would not be there to get it. `timeout`
// and job launchers send one to a process and another to its group.
void on_later_signal(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  const Finally restore([saved = errno] { errno = saved; });
  if (now() - received_at >= kGrace) return die_of(received);
  halt::stop_threads();
}

void halt_program(int signal) {
  received_at = now();
  for (int other = 1; other <= SIGRTMAX; ++other)
    if (other != halt::kSignal) default_action::take_over(other, on_later_signal);
  const timespec tick{.tv_sec = 0, .tv_nsec = kTick};
  const itimerspec ticks{.it_interval = tick, .it_value = tick};
  timer_settime(timer_for(signal), 0, &ticks, nullptr);
  halt::begin();
  halt::stop_threads();
  halted = true;
}

void on_signal(int signal, siginfo_t* /*info*/, void* context) {
  const Finally restore([saved = errno] { errno = saved; });
  // In a child that was forked behind our back, or is about to exec, nothing would deliver.
  if (getpid() != owner || std::ranges::find(kSignals, signal) == kSignals.end())
    return die_of(signal);
  // This thread stops as it leaves our handler, even if the program has blocked all else.
  sigdelset(&static_cast<ucontext_t*>(context)->uc_sigmask, halt::kSignal);
  int none = 0;
  if (!received.compare_exchange_strong(none, signal)) return halt::stop_threads();
  if (deferring_for == nullptr) return die_of(signal);
  halt_program(signal);
  if (Wakeup* run = deferring_for) run->signal();
  python.signal();
}

}  // namespace

void allow_deferring(Wakeup& run) {
  default_action::redirect_libc();
  deferring_for = &run;
}

void defer_signals() {
  // The kernel ignores a default signal for a container's first process.
  if (getpid() == 1) return;
  for (const int signal : kSignals) {
    sigevent expiry{};
    expiry.sigev_notify = SIGEV_SIGNAL;
    expiry.sigev_signo = signal;
    if (timer_create(CLOCK_MONOTONIC, &expiry, &timer_for(signal)) != 0) return;
  }
  owner = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    if (received != 0) die_of(received);  // Untraced, it would not have been born.
    default_action::withdraw();
  });
  halt::prepare();
  default_action::stand_in(on_signal);
}

bool requested() { return halted; }

Nanos requested_at() { return received_at; }

void wait(Nanos at_most) { python.wait(at_most); }

void stop_deferring() {
  deferring_for = nullptr;
  while (received != 0) die_of(received);
  python.signal();
}

void before_exec() {
  default_action::withdraw();
  while (received != 0) die_of(received);
}

void after_failed_exec() {
  if (owner == getpid()) default_action::stand_in(on_signal);
}

}  // namespace otel_gpu::termination
