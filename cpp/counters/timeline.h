#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "counters/means.h"
#include "model/parent.h"

namespace otel_gpu::counters {

// One device's recent samples, each with what ran during it. A sample counts the whole device, so
// it speaks for an operation, or for a gpu.work, only if nothing else ran in it.
class Timeline {
 public:
  void add(const Pass& pass, Sample sample);
  // `work` is zero for an operation that has no gpu.work.
  void add_operation(Nanos start, Nanos end, SpanId work) { runs_.push_back({start, end, work}); }
  // Notes the operations in their samples. Those before `read_until` have all been added.
  void settle(Nanos read_until);
  void forget_before(Nanos time);

  // Empty unless it was long enough and alone. Every operation up to `end` must have been settled.
  Means of_operation(Nanos start, Nanos end);
  Means of_work(Nanos start, Nanos end, SpanId work);

 private:
  struct Slot {
    Sample sample;
    const Pass* pass = nullptr;
    std::uint32_t operations = 0;
    SpanId work = 0;  // Zero if they belong to several.
  };

  struct Run {
    Nanos start;  // Of the part that is not noted in a sample yet.
    Nanos end;
    SpanId work;
  };

  template <class IsAlone>
  Means measure(Nanos start, Nanos end, IsAlone is_alone);

  std::deque<Slot> slots_;  // In order, and disjoint.
  std::vector<Run> runs_;
  Nanos closed_until_ = 0;  // A sample from before this would not know all that ran in it.
};

}  // namespace otel_gpu::counters
