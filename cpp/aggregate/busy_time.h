#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "base/clock.h"

namespace otel_gpu {

// The length of a union of intervals that arrive in any order, in bounded memory.
class BusyTime {
 public:
  void add(Nanos start, Nanos end);

  // Promises that no later interval starts before `horizon`. One that does is clipped, so the
  // total can fall short but never counts an instant twice. `forgotten` hears of each
  // stretch of busy time that is now final, in order.
  void forget_before(Nanos horizon, const std::function<void(Nanos, Nanos)>& forgotten = {});

  Nanos total();
  // `start` must not lie before the horizon.
  Nanos between(Nanos start, Nanos end);
  // How much of this, from the horizon to `until`, `other` does not cover.
  Nanos time_outside(BusyTime& other, Nanos until);

 private:
  struct Interval {
    Nanos start;
    Nanos end;
  };

  std::span<Interval> remembered() { return std::span(disjoint_).subspan(forgotten_); }
  void append(Nanos start, Nanos end);
  void merge_late();

  std::vector<Interval> disjoint_;  // In order.
  std::size_t forgotten_ = 0;       // At its front. They are erased in bulk.
  std::vector<Interval> late_;
  Nanos horizon_ = std::numeric_limits<Nanos>::min();
  Nanos total_ = 0;
};

}  // namespace otel_gpu
