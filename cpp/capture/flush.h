#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "base/clock.h"

namespace otel_gpu {

// One caller's wait for a thread of ours. It is polled, so that Python can wait without giving the
// GIL up in native code, and stays open to Ctrl-C and to greenlets.
struct Flush {
  static constexpr Nanos kGrace = 5 * kSecond;  // For that thread, beyond what it was told to wait.

  Nanos time = 0;
  Nanos deadline = 0;
  bool last = false;
  std::atomic<bool> done{false};
  std::atomic<bool> caught_up{false};  // Whether all the work from before `time` was dealt with.

  void complete(bool all) noexcept {
    caught_up = all;
    done = true;
  }
  [[nodiscard]] bool pending() const noexcept { return pending_until(deadline); }
  void wait() const noexcept { wait(deadline); }
  void wait(Nanos until) const noexcept {
    while (pending_until(until)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

 private:
  [[nodiscard]] bool pending_until(Nanos until) const noexcept {
    return !done && now() < until + kGrace;
  }
};

}  // namespace otel_gpu
