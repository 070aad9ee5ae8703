#include "model/parent.h"

#include <random>

namespace otel_gpu {

SpanId new_span_id() {
  // Only tracer threads draw ids, and a forked child starts a new one, with a new seed.
  thread_local std::mt19937_64 generator = [] {
    std::random_device entropy;
    std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
    return std::mt19937_64(seed);
  }();
  return std::uniform_int_distribution<SpanId>(1)(generator);
}

TraceId new_trace_id() { return {.high = new_span_id(), .low = new_span_id()}; }

}  // namespace otel_gpu
