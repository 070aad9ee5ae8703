#include "counters/timeline.h"

#include <algorithm>
#include <utility>

namespace otel_gpu::counters {
namespace {

constexpr std::size_t kFewestSamples = 2;
// Samples and operations are timed apart, so a sample at the very edge may lie outside.
constexpr Nanos kEdge = 5 * kMicrosecond;

}  // namespace

void Timeline::add(const Pass& pass, Sample sample) {
  // A little overlap comes of setting the vendor's clock against ours anew.
  if (sample.start + kEdge < closed_until_ || sample.end <= closed_until_) return;
  sample.start = std::max(sample.start, closed_until_);
  closed_until_ = sample.end;
  slots_.push_back({.sample = std::move(sample), .pass = &pass});
}

void Timeline::settle(Nanos read_until) {
  closed_until_ = std::max(closed_until_, read_until);
  for (Run& run : runs_) {
    auto slot =
        std::ranges::upper_bound(slots_, run.start, {}, [](auto& it) { return it.sample.end; });
    for (; slot != slots_.end() && slot->sample.start < run.end; ++slot)
      slot->work = slot->operations++ == 0 || slot->work == run.work ? run.work : 0;
    run.start = std::max(run.start, closed_until_);
  }
  std::erase_if(runs_, [&](const Run& run) { return run.end <= closed_until_; });
}

void Timeline::forget_before(Nanos time) {
  closed_until_ = std::max(closed_until_, time);
  while (!slots_.empty() && slots_.front().sample.start < time) slots_.pop_front();
}

Means Timeline::of_operation(Nanos start, Nanos end) {
  return measure(start, end, [](const Slot& slot) { return slot.operations == 1; });
}

Means Timeline::of_work(Nanos start, Nanos end, SpanId work) {
  return measure(start, end,
                 [&](const Slot& slot) { return slot.operations == 0 || slot.work == work; });
}

template <class IsAlone>
Means Timeline::measure(Nanos start, Nanos end, IsAlone is_alone) {
  Means means;
  auto slot =
      std::ranges::lower_bound(slots_, start + kEdge, {}, [](auto& it) { return it.sample.start; });
  for (; slot != slots_.end() && slot->sample.end <= end - kEdge; ++slot) {
    if (!is_alone(*slot)) return {};
    means.add(*slot->pass, slot->sample);
  }
  means.keep_if([&](const Mean& mean) {
    return mean.samples >= kFewestSamples && 2 * mean.time >= end - start;
  });
  return means;
}

}  // namespace otel_gpu::counters
