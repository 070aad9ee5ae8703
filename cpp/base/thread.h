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

// Starts a detached thread that blocks every signal from its first instruction, since the program's
// signals are not ours to take.
template <class Body>
void start_thread(const char* name, Body body) {
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  const Finally restore([&] { pthread_sigmask(SIG_SETMASK, &callers, nullptr); });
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
