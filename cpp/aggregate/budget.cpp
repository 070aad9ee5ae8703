#include "aggregate/budget.h"

#include <algorithm>
#include <utility>

namespace otel_gpu {
namespace {

constexpr std::size_t kTracesPerGeneration = 16'384;
// With the default budget and the longest names, these stay under Tempo's 5 MB for one trace.
constexpr std::size_t kWorksPerTrace = 2000;
// A trace that has spent its spans keeps its totals this long, so that a request stays in one
// piece.
constexpr Nanos kLongRunning = 30 * kSecond;

}  // namespace

void Budget::advance(Nanos time) {
  tokens_ = std::min(kSpansPerSecond, tokens_ + to_seconds(time - time_) * kSpansPerSecond);
  time_ = time;
}

const std::shared_ptr<Allowance>& Budget::allowance_of(const Parent& parent) {
  if (recent_.size() >= kTracesPerGeneration) older_ = std::exchange(recent_, {});
  std::shared_ptr<Allowance>& allowance = recent_[parent.trace];
  if (!allowance) {
    const auto old = older_.find(parent.trace);
    allowance = old != older_.end() ? old->second : fresh(parent.shared ? limits_.world_size : 1);
  }
  return allowance;
}

std::shared_ptr<Allowance> Budget::join(const Parent& parent) {
  if (unlimited()) return fresh();
  const std::shared_ptr<Allowance>& allowance = allowance_of(parent);
  const bool spent_and_old = allowance->spans == 0 && time_ - allowance->opened > kLongRunning;
  if (spent_and_old || allowance->works == 0) return nullptr;
  --allowance->works;
  return allowance;
}

std::shared_ptr<Allowance> Budget::fresh(std::uint32_t sharers) const {
  const std::size_t spans = limits_.spans_per_trace / sharers;
  return std::make_shared<Allowance>(
      Allowance{.spans = spans,
                .singles = spans / 2,
                .ranges = spans / 4,
                .works = std::max<std::size_t>(kWorksPerTrace / sharers, 1),
                .opened = time_});
}

Budget::Room Budget::take_range(const Parent& parent) {
  if (unlimited()) return Room::granted;
  Allowance& allowance = *allowance_of(parent);
  if (allowance.ranges == 0 || allowance.spans == 0 || allowance.works == 0)
    return time_ - allowance.opened > kLongRunning ? Room::in_new_trace : Room::none;
  --allowance.ranges;
  --allowance.spans;
  return Room::granted;
}

// Ranges come before single operations, and after closing spans.
bool Budget::has_rate_for_range() const { return unlimited() || tokens_ >= kSpansPerSecond / 4; }

bool Budget::take_single(Allowance& allowance) {
  if (unlimited()) return true;
  // Half of the rate is kept for closing spans, which say more for their size.
  if (allowance.singles == 0 || allowance.spans == 0 || tokens_ < kSpansPerSecond / 2) return false;
  --allowance.singles;
  --allowance.spans;
  --tokens_;
  return true;
}

std::size_t Budget::take_closing(Allowance& allowance, std::size_t wanted) {
  if (unlimited()) return wanted;
  // At most a quarter of what is left, so that the trace's later spans get their share.
  const std::size_t granted =
      std::min({wanted, (allowance.spans + 3) / 4, static_cast<std::size_t>(tokens_)});
  allowance.spans -= granted;
  tokens_ -= static_cast<double>(granted);
  return granted;
}

}  // namespace otel_gpu
