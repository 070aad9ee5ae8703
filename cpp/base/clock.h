#pragma once

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace otel_gpu {

// Nanoseconds. Instants are on the monotonic clock and become wall time only when encoded, so a
// wall-clock step changes no age or order.
using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

inline Nanos read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos now() noexcept { return read_clock(CLOCK_MONOTONIC); }
inline Nanos wall_now() noexcept { return read_clock(CLOCK_REALTIME); }
inline double to_seconds(Nanos time) noexcept { return static_cast<double>(time) / kSecond; }

// How far another clock is ahead of ours. It moves only when that clock has really stepped or
// drifted, since jitter would reorder operations.
class ClockOffset {
 public:
  template <class ReadOther>
  Nanos measure(ReadOther read_other) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Nanos before = now();
      const Nanos other = read_other();
      const Nanos uncertainty = now() - before;
      const Nanos measured = other - before - uncertainty / 2;
      if (std::abs(measured - offset_) > uncertainty) offset_ = measured;
    }
    return offset_;
  }

 private:
  static constexpr int kAttempts = 3;  // A reading may be preempted; a sharper one corrects it.
  Nanos offset_ = 0;
};

}  // namespace otel_gpu
