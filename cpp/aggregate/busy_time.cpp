#include "aggregate/busy_time.h"

#include <algorithm>

namespace otel_gpu {
namespace {

// Reached only while one stuck operation holds the horizon back and many others finish.
constexpr std::size_t kMaxIntervals = 1 << 20;

}  // namespace

void BusyTime::add(Nanos start, Nanos end) {
  start = std::max(start, horizon_);
  if (start >= end) return;
  if (remembered().empty() || start >= disjoint_.back().start) {
    append(start, end);
  } else {
    late_.push_back({.start = start, .end = end});
  }
}

void BusyTime::forget_before(Nanos horizon, const std::function<void(Nanos, Nanos)>& forgotten) {
  merge_late();
  if (remembered().size() > kMaxIntervals) {
    horizon = std::max(horizon, disjoint_[disjoint_.size() - kMaxIntervals / 2].start);
  }
  horizon_ = std::max(horizon_, horizon);
  const std::span past(remembered().begin(),
                       std::ranges::upper_bound(remembered(), horizon_, {}, &Interval::end));
  if (forgotten) {
    for (const Interval& interval : past) forgotten(interval.start, interval.end);
  }
  forgotten_ += past.size();
  if (forgotten_ < remembered().size()) return;
  disjoint_.erase(disjoint_.begin(), disjoint_.begin() + static_cast<std::ptrdiff_t>(forgotten_));
  forgotten_ = 0;
}

Nanos BusyTime::total() {
  merge_late();
  return total_;
}

Nanos BusyTime::between(Nanos start, Nanos end) {
  merge_late();
  Nanos covered = 0;
  for (auto interval = std::ranges::upper_bound(remembered(), start, {}, &Interval::end);
       interval != remembered().end() && interval->start < end; ++interval) {
    covered += std::min(interval->end, end) - std::max(interval->start, start);
  }
  return covered;
}

Nanos BusyTime::time_outside(BusyTime& other, Nanos until) {
  merge_late();
  Nanos outside = 0;
  for (const Interval& interval : remembered()) {
    const Nanos start = std::max(interval.start, horizon_);
    const Nanos end = std::min(interval.end, until);
    if (start < end) outside += end - start - other.between(start, end);
  }
  return outside;
}

void BusyTime::append(Nanos start, Nanos end) {
  if (remembered().empty() || start > disjoint_.back().end) {
    disjoint_.emplace_back(start, end);
    total_ += end - start;
  } else if (Interval& last = disjoint_.back(); end > last.end) {
    total_ += end - last.end;
    last.end = end;
  }
}

void BusyTime::merge_late() {
  if (late_.empty()) return;
  // Take back everything that a late interval may touch, and append it all again in order.
  const Nanos earliest = std::ranges::min(late_, {}, &Interval::start).start;
  while (!remembered().empty() && disjoint_.back().end >= earliest) {
    total_ -= disjoint_.back().end - disjoint_.back().start;
    late_.push_back(disjoint_.back());
    disjoint_.pop_back();
  }
  std::ranges::sort(late_, {}, &Interval::start);
  for (const Interval& interval : late_) append(interval.start, interval.end);
  late_.clear();
}

}  // namespace otel_gpu
