#pragma once

#include <memory>
#include <string>

#include "base/api.h"
#include "model/parent.h"

// The W3C tracestate of the spans that have one. A launch's note has no room for it, so the
// aggregation looks it up here by the span's ids. Any thread, but never a launch: it takes a lock.
namespace otel_gpu {

using TraceState = std::shared_ptr<const std::string>;  // Null for none.

// Keeps a span's state known. Its work is reported late, so the state also outlasts its last hold,
// until forget_trace_states_before() has passed that moment.
class OTEL_GPU_API TraceStateHold {
 public:
  TraceStateHold() = default;
  // With no `state` it holds the one that the span already has, if any.
  explicit TraceStateHold(const Link& span, TraceState state = nullptr) noexcept;
  TraceStateHold(TraceStateHold&& other) noexcept;
  TraceStateHold& operator=(TraceStateHold&& other) noexcept;
  TraceStateHold(const TraceStateHold&) = delete;
  TraceStateHold& operator=(const TraceStateHold&) = delete;
  ~TraceStateHold();

 private:
  Link span_;  // Zero if nothing is held.
};

TraceState trace_state_of(const Link& span);
void forget_trace_states_before(Nanos time);

}  // namespace otel_gpu
