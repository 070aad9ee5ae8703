#include "counters/driver_guard.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

namespace otel_gpu::counters {
namespace {

constexpr Nanos kExitTimeout = 3 * kSecond;

std::atomic<bool> is_exiting{false};
std::atomic<int> holders{0};

}  // namespace

DriverGuard::DriverGuard() { ++holders; }
DriverGuard::~DriverGuard() { --holders; }

bool DriverGuard::exiting() { return is_exiting; }

void DriverGuard::precede_vendors_exit() {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { holders = 0; });
  static_cast<void>(std::atexit([] {
    is_exiting = true;
    wait_for(kExitTimeout, [] { return holders == 0; });
  }));
}

}  // namespace otel_gpu::counters
