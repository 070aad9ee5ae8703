#include "model/parent.h"

#include <random>

#include "model/seeded_ids.h"

namespace otel_gpu {
namespace {

std::mt19937_64 randomly_seeded() {
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  return std::mt19937_64(seed);
}

std::mt19937_64& generator() {
  // Only tracer threads draw ids, and a forked child starts a new one, with a new seed.
  thread_local std::mt19937_64 own = randomly_seeded();
  return own;
}

}  // namespace

SpanId new_span_id() { return std::uniform_int_distribution<SpanId>(1)(generator()); }

TraceId new_trace_id() { return {.high = new_span_id(), .low = new_span_id()}; }

void seed_ids(std::optional<std::uint64_t> seed) {
  generator() = seed ? std::mt19937_64(*seed) : randomly_seeded();
}

}  // namespace otel_gpu
