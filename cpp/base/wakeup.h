#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "base/clock.h"

namespace otel_gpu {

// Ends the tracer thread's sleep early. A bare futex, because signalling must not take a lock and
// the standard's timed waits either do or spin.
class Wakeup {
 public:
  void signal() noexcept {
    if (signalled_.exchange(1) == 0) futex(FUTEX_WAKE_PRIVATE, 1, nullptr);
  }

  void wait(Nanos at_most) noexcept {
    const timespec timeout{.tv_sec = at_most / kSecond, .tv_nsec = at_most % kSecond};
    futex(FUTEX_WAIT_PRIVATE, 0, &timeout);
    signalled_.store(0);
  }

 private:
  void futex(int operation, std::uint32_t value, const timespec* timeout) noexcept {
    syscall(SYS_futex, &signalled_, operation, value, timeout, nullptr, 0);
  }

  std::atomic<std::uint32_t> signalled_{0};
};

}  // namespace otel_gpu
