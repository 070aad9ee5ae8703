#pragma once

#include <functional>

#include "base/clock.h"

namespace otel_gpu {

// The aggregation's only way to tell the time. A live run gives it the system's clocks. A test, or
// a trace that was recorded earlier, gives it times of its own. Any thread may call either.
struct Clock {
  std::function<Nanos()> monotonic;  // The clock of events, launches and ranges.
  std::function<Nanos()> wall;       // Only for the start of a metric's series.
};

}  // namespace otel_gpu
