#pragma once

#include <cstdint>

#include "base/clock.h"

namespace otel_gpu {

// A clock for the launch path. clock_gettime waits for the processor's pipeline to drain, which
// among a driver's cache misses costs more than the rest of a launch's note. So we read the cycle
// counter, where the kernel trusts it, and the tracer thread works out the time.
class QuickClock {
 public:
  QuickClock();

  [[nodiscard]] std::int64_t read() const noexcept {
#ifdef __x86_64__
    if (counts_cycles_) return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#endif
    return now();
  }

  // Tracer thread only: call this, then convert the readings made since the last call.
  void calibrate();
  [[nodiscard]] Nanos to_time(std::int64_t reading) const {
    return anchor_.time +
           static_cast<Nanos>(static_cast<double>(reading - anchor_.reading) * nanos_per_tick_);
  }

 private:
  struct Anchor {
    std::int64_t reading;
    Nanos time;
  };

  [[nodiscard]] Anchor measure() const;

  const bool counts_cycles_;
  alignas(64) Anchor anchor_;  // Away from what launches read.
  double nanos_per_tick_ = 1;
};

}  // namespace otel_gpu
