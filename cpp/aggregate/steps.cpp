#include "aggregate/steps.h"

#include <algorithm>

namespace otel_gpu {
namespace {

constexpr std::size_t kMaxSteps = 16'384;  // Reached while a long kernel holds everything back.
constexpr Nanos kLongWait = 100 * kMicrosecond;

}  // namespace

std::shared_ptr<Step> Steps::open(const Parent& parent, std::int64_t number, Nanos start) {
  if (steps_.size() == kMaxSteps) steps_.pop_front();
  const bool gap = number > std::max<std::int64_t>(last_number_, 0) + 1;
  last_number_ = number;
  return steps_.emplace_back(
      std::make_shared<Step>(Step{.parent = parent, .start = start, .follows_a_gap = gap}));
}

void Steps::add(const Event& event, Nanos launched, Step* step) {
  if (last_number_ < 0 || !event.on_device()) return;
  Timeline& timeline = timelines_[event.device];
  const OperationType type = event.type();
  const bool computes = type == OperationType::kernel || type == OperationType::graph;
  if (computes) timeline.computing.add(event.start, event.end);
  if (computes || type == OperationType::collective)
    timeline.communicating.add(event.start, event.end);
  timeline.busy.add(event.start, event.end);

  if (step == nullptr) return;
  Step::OnDevice& own = step->devices[event.device];
  if (own.last_end == 0 || event.start < own.first_start) {
    own.first_start = event.start;
    own.first_wait = event.start - launched;
  }
  own.last_end = std::max(own.last_end, event.end);
}

void Steps::settle(Nanos reported_until, Nanos horizon, bool flushing, const Report& report) {
  steps_.remove_if([&](const std::shared_ptr<Step>& step) {
    if (step->start > reported_until || !settle(*step, reported_until, flushing)) return false;
    for (const auto& [device, own] : step->devices) {
      if (own.last_end != 0 && step->parent.sampled) report(step->parent, device, own.split);
    }
    return true;
  });
  for (auto& [device, timeline] : timelines_) {
    for (BusyTime* time : {&timeline.computing, &timeline.communicating, &timeline.busy})
      time->forget_before(horizon);
  }
}

// Extends its splits over what has been reported, and returns whether they are whole.
bool Steps::settle(Step& step, Nanos reported_until, bool flushing) {
  const bool over = step.end != 0 && step.end <= reported_until;
  bool whole = over;
  for (auto& [device, timeline] : timelines_) {
    Step::OnDevice& own = step.devices[device];
    Split& split = own.split;
    if (split.start == 0) split.start = split.end = std::max(step.start, timeline.steps_done);
    // Capture was off before it, so the device was busy with work that we never saw.
    if (step.follows_a_gap && own.first_wait > kLongWait && split.start < own.first_start)
      split = {.start = own.first_start, .end = own.first_start};

    Nanos until = reported_until;
    if (over) {
      timeline.steps_done = std::max(timeline.steps_done, own.last_end);
      const Nanos end = std::max(step.end, own.last_end);
      // Its end may be told late, as when no step follows. It has been idle since.
      const Nanos active = split.compute + split.communication + split.copies;
      split.end = std::min(split.end, std::max(end, split.start + active));
      if (flushing || end <= until) {
        until = end;
      } else {
        whole = false;
      }
    }
    if (until <= split.end) continue;
    const Nanos computing = timeline.computing.between(split.end, until);
    const Nanos communicating = timeline.communicating.between(split.end, until);
    split.compute += computing;
    split.communication += communicating - computing;
    split.copies += timeline.busy.between(split.end, until) - communicating;
    split.end = until;
  }
  return whole;
}

}  // namespace otel_gpu
