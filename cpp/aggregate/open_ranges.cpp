#include "aggregate/open_ranges.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "model/span_names.h"

namespace otel_gpu {
namespace {

// Reached while a long kernel holds everything back, or if ranges are started and never ended.
constexpr std::size_t kMaxRanges = 1 << 17;
constexpr std::size_t kMaxNameBytes = 128;
// A launch's time comes from another clock than a range's.
constexpr Nanos kClockError = 100 * kMicrosecond;

}  // namespace

void OpenRanges::add(const ranges::Note& note) {
  // A note with no times says that a step runs under a span that has ended.
  if (note.start == 0 && note.parent.ended) link_step(note.id, note.parent.link());
  if (note.start != 0) open(note);
  if (note.end != 0) end(note.id, note.end, note.start == 0 ? note.name() : "");
}

void OpenRanges::open(const ranges::Note& note) {
  if (ranges_.size() >= kMaxRanges && !ended_.empty()) forget_before(ended_.front().first + 1);
  if (ranges_.size() >= kMaxRanges) {
    const auto never_ended = [](const auto& item) {
      return item.second->report.end == 0 && item.second->report.kind != ranges::Kind::step;
    };
    losses_.add(Loss::buffer_full, std::erase_if(ranges_, never_ended));
  }
  const auto range = std::make_shared<Range>(
      Range{.report = {.trace = {}, .domain = note.domain, .kind = note.kind, .start = note.start},
            .inside = note.parent,
            .under_open_span = note.parent.known()});
  if (const std::shared_ptr<Range>* found = innermost(note.parent)) {
    const Range& enclosing = **found;
    range->inside = enclosing.inside;
    range->step = enclosing.step;
    range->report.undecided = enclosing.report.undecided;
    range->enclosing = enclosing.report.span != 0 ? *found : enclosing.enclosing;
  }
  range->inside.range = 0;
  range->inside.set_name(intern_span_name(range->inside.name, note.name()));
  give_span(*range);
  if (range->report.span != 0) range->report.name = exportable(note.name(), kMaxNameBytes);
  if (note.kind == ranges::Kind::step) {
    range->report.step_number = note.number;
    range->step = steps_.open(range->inside, note.number, note.start);
  }
  ranges_[note.id] = range;
}

const std::shared_ptr<Range>* OpenRanges::innermost(const Parent& parent) const {
  if (parent.range == 0) return nullptr;
  const auto found = ranges_.find(parent.range);
  if (found == ranges_.end()) return nullptr;
  // A range that outlives its span would take later work into that span's trace.
  return parent.ended && found->second->under_open_span ? nullptr : &found->second;
}

void OpenRanges::link_step(RangeId inside, const Link& ended_span) {
  const auto found = ranges_.find(inside);
  if (found == ranges_.end()) return;
  Range* root = found->second.get();
  while (root->enclosing) root = root->enclosing.get();
  if (root->report.parent == 0 && !root->report.continues) root->report.ended_span = ended_span;
}

void OpenRanges::give_span(Range& range) {
  Parent& inside = range.inside;
  RangeReport& report = range.report;
  const bool is_step = report.kind == ranges::Kind::step;
  if (!inside.sampled && (inside.known() || is_step)) {
    inside.span = kNotSampled.span;
    return;
  }
  // Steps stand for the application's own spans, so the sampler alone limits their rate.
  if (report.kind == ranges::Kind::range && !budget_.has_rate_for_range()) return;
  if (!inside.known()) {
    if (inside.ended) report.ended_span = inside.link();
    inside.ended = false;
    if (!is_step) inside.trace = new_trace_id();
    inside.sampled = true;
    report.undecided = !is_step;
  } else if (const auto room = budget_.take_range(inside); room == Budget::Room::granted) {
    report.parent = inside.span;
    report.trace_state = trace_state_of(inside.link());
  } else if (room == Budget::Room::in_new_trace || is_step) {
    report.continues = inside.link();
    inside.trace = new_trace_id();
    inside.shared = false;
    if (range.enclosing) std::exchange(range.enclosing, nullptr)->has_children = true;
  } else {
    return;
  }
  if (report.kind == ranges::Kind::range) budget_.spend_rate();
  report.trace = inside.trace;
  report.span = inside.span = new_span_id();
  if (report.trace_state) range.trace_state = TraceStateHold(inside.link(), report.trace_state);
}

void OpenRanges::end(RangeId id, Nanos time, std::string_view new_name) {
  const auto found = ranges_.find(id);
  if (found == ranges_.end() || found->second->report.end != 0) return;
  Range& range = *found->second;
  RangeReport& report = range.report;
  report.end = time;
  ended_.emplace_back(time, id);
  if (!new_name.empty()) {
    report.name = exportable(new_name, kMaxNameBytes);
    report.step_number.reset();
  }
  if (report.kind == ranges::Kind::step) range.step->end = time;

  // It was not inside one that ended first. A root keeps its children, as they share its trace.
  const auto outlived = [](const Range& outer) {
    return outer.report.end != 0 && outer.report.parent != 0;
  };
  for (; range.enclosing && outlived(*range.enclosing);
       range.enclosing = range.enclosing->enclosing)
    report.parent = range.enclosing->report.parent;
  if (range.enclosing && (report.span != 0 || range.has_children))
    range.enclosing->has_children = true;
  if (report.span != 0) reports_.push_back(report);
}

Range* OpenRanges::around(const Launch& launch) {
  const std::shared_ptr<Range>* found = innermost(launch.parent);
  Range* range = found != nullptr ? found->get() : nullptr;
  // The range whose span it would go under may have ended, on this thread or another.
  while (range != nullptr) {
    const Range& owner = range->report.span == 0 && range->enclosing ? *range->enclosing : *range;
    if (owner.report.end == 0 || launch.time <= owner.report.end + kClockError) break;
    range = owner.enclosing.get();
  }
  if (range != nullptr) range->has_children = true;
  return range;
}

void OpenRanges::end_all(Nanos time) {
  std::vector<std::pair<Nanos, RangeId>> open;
  for (const auto& [id, range] : ranges_) {
    if (range->report.end == 0) open.emplace_back(range->report.start, id);
    if (range->has_children && range->enclosing) range->enclosing->has_children = true;
  }
  std::ranges::sort(open, std::greater());
  for (const auto& [start, id] : open) {
    const Range& range = *ranges_[id];
    if (range.has_children) end(id, time, range.report.step_number ? "unfinished step" : "");
  }
}

void OpenRanges::forget_before(Nanos horizon) {
  for (; !ended_.empty() && ended_.front().first < horizon; ended_.pop_front())
    ranges_.erase(ended_.front().second);
}

}  // namespace otel_gpu
