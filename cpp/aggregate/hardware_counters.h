#pragma once

#include <vector>

#include "aggregate/work.h"
#include "base/api.h"
#include "model/counter_readings.h"

namespace otel_gpu {

// Adds the readings of hardware counters and stall sampling to the work that they belong to.
class OTEL_GPU_API HardwareCounters {
 public:
  virtual ~HardwareCounters() = default;

  // Hears of every operation on a device. `work` is its gpu.work span, or zero if it has none.
  virtual void add(const Event& event, SpanId work) = 0;
  // Takes the work that has closed, and returns what is ready with its readings. It may keep work
  // for a later call, unless `all` is wanted now.
  virtual std::vector<WorkReport> measure(std::vector<WorkReport> closed, Nanos reported_until,
                                          bool all) = 0;

  // Any thread.
  virtual void set_capturing(bool capturing) = 0;
  virtual counters::Snapshot snapshot() = 0;
};

}  // namespace otel_gpu
