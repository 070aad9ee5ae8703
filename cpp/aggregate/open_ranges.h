#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "aggregate/budget.h"
#include "aggregate/steps.h"
#include "capture/ranges.h"
#include "model/losses.h"
#include "model/trace_states.h"

namespace otel_gpu {

// A range's span.
struct RangeReport {
  TraceId trace;
  TraceState trace_state{};
  SpanId span = 0;         // Zero if it has none.
  SpanId parent = 0;       // Zero at the root of a trace.
  bool undecided = false;  // The sampler has yet to see this trace.
  std::optional<Link> continues{};
  std::optional<Link> ended_span{};  // It is a root because this span around it had ended.
  std::string name{};
  const char* domain = nullptr;
  ranges::Kind kind = ranges::Kind::range;
  std::optional<std::int64_t> step_number{};
  Nanos start = 0;
  Nanos end = 0;
};

struct Range {
  RangeReport report;
  Parent inside;  // What its work goes under: itself or, past the budget, the nearest span.
  std::shared_ptr<Range> enclosing{};
  std::shared_ptr<Step> step{};
  TraceStateHold trace_state{};  // Its span's, for what goes under that.
  bool has_children = false;
  bool under_open_span = false;
};

// Decides which ranges get a span, and what launches inside them belong to.
class OpenRanges {
 public:
  OpenRanges(Budget& budget, Steps& steps, Losses& losses)
      : budget_(budget), steps_(steps), losses_(losses) {}

  void add(const ranges::Note& note);
  // The range that a launch was made in, or null.
  Range* around(const Launch& launch);

  // For the end of a run. Only those that something hangs under get a span.
  void end_all(Nanos time);
  std::vector<RangeReport> take_ended() { return std::exchange(reports_, {}); }
  void forget_before(Nanos horizon);

 private:
  void open(const ranges::Note& note);
  [[nodiscard]] const std::shared_ptr<Range>* innermost(const Parent& parent) const;
  void link_step(RangeId inside, const Link& ended_span);
  void give_span(Range& range);
  void end(RangeId id, Nanos time, std::string_view new_name);

  Budget& budget_;
  Steps& steps_;
  Losses& losses_;
  std::unordered_map<RangeId, std::shared_ptr<Range>> ranges_;
  std::deque<std::pair<Nanos, RangeId>> ended_;
  std::vector<RangeReport> reports_;
};

}  // namespace otel_gpu
