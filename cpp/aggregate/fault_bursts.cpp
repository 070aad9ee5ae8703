#include "aggregate/fault_bursts.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace otel_gpu {
namespace {

constexpr Nanos kGap = 100 * kMicrosecond;
constexpr Nanos kLongestBurst = 100 * kMillisecond;
constexpr std::size_t kSearched = 32;
// Reached only while unreported work holds every burst back. Gaps are then ignored.
constexpr std::size_t kMaxBursts = 4096;

}  // namespace

void FaultBursts::add_fault(const Event& event) {
  const bool crowded = bursts_.size() >= kMaxBursts;
  for (Event& burst :
       bursts_ | std::views::reverse | std::views::take(crowded ? bursts_.size() : kSearched)) {
    if (burst.name != event.name || burst.device != event.device) continue;
    const bool near = event.start <= burst.end + kGap && event.end >= burst.start - kGap &&
                      event.end - burst.start <= kLongestBurst;
    if (!near && !crowded) continue;
    burst.start = std::min(burst.start, event.start);
    burst.end = std::max(burst.end, event.end);
    burst.count += event.count;
    burst.bytes += event.bytes;
    return;
  }
  bursts_.push_back(event);
}

void FaultBursts::settle(Nanos reported_until,
                         const std::function<void(const Event&, const Parent&)>& take) {
  std::erase_if(bursts_, [&](const Event& burst) {
    if (burst.end > reported_until) return false;
    take(burst, parent_of(burst));
    return true;
  });
}

void FaultBursts::forget_before(Nanos horizon) {
  while (!stretches_.empty() && stretches_.front().end < horizon) forget_oldest();
}

void FaultBursts::forget_oldest() {
  known_since_ = std::max(known_since_, stretches_.front().end);
  stretches_.pop_front();
}

Parent FaultBursts::parent_of(const Event& burst) const {
  if (burst.start <= known_since_) return {};
  std::optional<Parent> found;
  for (const Stretch& stretch : stretches_) {
    if (stretch.end < burst.start || stretch.start > burst.end) continue;
    if (!burst.device->is_host() && stretch.device != burst.device) continue;
    if (!found) found = stretch.parent;
    // It spans several ranges, so it belongs to the span around them.
    if (found->range != stretch.parent.range) found->range = 0;
    if (found->span != stretch.parent.span || found->ended != stretch.parent.ended) return {};
  }
  return found.value_or(Parent{});
}

}  // namespace otel_gpu
