#pragma once

#include <deque>
#include <vector>

#include "aggregate/aggregator.h"
#include "model/names.h"
#include "replay/trace.h"

namespace otel_gpu::replay {

// Makes of a trace's rows the events that a source would have reported.
class Events {
 public:
  explicit Events(const Trace& trace);

  // Throws std::out_of_range for a place that is in none of the trace's lists.
  [[nodiscard]] LaunchedEvent of(const OperationRow& row) const;

 private:
  const Name* name_of(const Kind& kind);

  const Trace& trace_;
  Names names_;
  std::deque<Name> collective_names_;
  std::vector<const Name*> names_by_kind_;
  std::vector<SiteId> sites_;
};

// Zero stands for no range.
inline RangeId range_id(std::int64_t place) { return static_cast<RangeId>(place + 1); }

}  // namespace otel_gpu::replay
