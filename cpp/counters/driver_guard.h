#pragma once

#include <chrono>
#include <thread>

#include "base/clock.h"

namespace otel_gpu::counters {

// Held by a thread of ours while it samples. The exit waits a little for it, ahead of the vendor's
// own handlers, which would pull the library from under that thread.
class DriverGuard {
 public:
  DriverGuard();
  ~DriverGuard();
  DriverGuard(const DriverGuard&) = delete;
  DriverGuard& operator=(const DriverGuard&) = delete;

  // Once it is true, a holder must let go, and call the vendor for nothing else.
  static bool exiting();
  // Handlers run in reverse order, so call this whenever a vendor may have added its own.
  static void precede_vendors_exit();
};

template <class Condition>
void wait_for(Nanos timeout, Condition condition) {
  for (const Nanos deadline = now() + timeout; !condition() && now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace otel_gpu::counters
