#pragma once

#include <cstdint>

#include "base/api.h"
#include "recording/writer.h"
#include "replay/trace.h"

namespace otel_gpu::replay {

// Feeds a trace to the aggregation on the trace's own clock, and records what comes out as a live
// run would. Ids depend on `seed` alone. False if the totals could not be written.
OTEL_GPU_API bool record(const Trace& trace, std::uint32_t spans_per_trace, std::uint64_t seed,
                         recording::Writer& writer);

}  // namespace otel_gpu::replay
