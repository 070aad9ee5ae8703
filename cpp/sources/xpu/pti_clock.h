#pragma once

#include <cstdint>
#include <cstdlib>

#include "base/clock.h"
#include "sources/xpu/pti.h"

namespace otel_gpu::xpu {

// Turns PTI's times into ours. They are on the wall clock, or on another profiler's, as it stood
// when the record was written, so for a while after a step there are two offsets to choose from.
class PtiClock {
 public:
  explicit PtiClock(const Pti& pti) : pti_(pti), offset_(measure()), before_step_(offset_) {}

  // After each harvest.
  void update() {
    const Nanos time = now();
    const Nanos offset = measure();
    if (std::abs(offset - offset_) > kMillisecond) {
      before_step_ = offset_;
      stepped_ = time;
    } else if (time - stepped_ > kSecond) {
      before_step_ = offset;
    }
    offset_ = offset;
  }

  // How far PTI was ahead in a record whose time `theirs` is known to lie near `ours`.
  [[nodiscard]] Nanos offset_of(std::uint64_t theirs, Nanos ours) const {
    const Nanos ahead = static_cast<Nanos>(theirs) - ours;
    return std::abs(ahead - offset_) <= std::abs(ahead - before_step_) ? offset_ : before_step_;
  }

 private:
  Nanos measure() {
    return gauge_.measure([&] { return static_cast<Nanos>(pti_.get_timestamp()); });
  }

  const Pti& pti_;
  ClockOffset gauge_;
  Nanos offset_;
  Nanos before_step_;
  Nanos stepped_ = 0;
};

}  // namespace otel_gpu::xpu
