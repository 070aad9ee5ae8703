#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <exception>
#include <string>
#include <thread>
#include <utility>

#include "base/finally.h"
#include "base/log.h"

namespace otel_gpu {

// While it lives, a thread that this one starts inherits a mask of every signal.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &callers_, nullptr); }

 private:
  sigset_t callers_{};
};

// Starts a detached thread that blocks every signal from its first instruction, since the program's
// signals are not ours to take.
template <class Body>
void start_thread(const char* name, Body body) {
  const SignalsBlocked blocked;
  std::thread([name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  }).detach();
}

// For one turn of a thread's loop, whose failure must not end the program. Warns once for each
// loop.
template <class Turn>
void warn_on_failure(Turn turn) noexcept {
  static std::atomic<bool> warned{false};
  try {
    turn();
  } catch (const std::exception& error) {
    if (!warned.exchange(true)) warn(std::string("GPU data was lost: ") + error.what());
  }
}

}  // namespace otel_gpu
