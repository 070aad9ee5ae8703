#pragma once

#include <memory>

#include "aggregate/hardware_counters.h"
#include "base/api.h"
#include "model/losses.h"

namespace otel_gpu::counters {

// One run's counters and stalls, for its Aggregator. Null if the settings ask for neither.
OTEL_GPU_API std::unique_ptr<HardwareCounters> make_measurements(Losses& losses);

}  // namespace otel_gpu::counters
