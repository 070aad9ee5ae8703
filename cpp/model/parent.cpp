#include "model/parent.h"

#include <atomic>
#include <random>

namespace otel_gpu {
namespace {

std::atomic<ParentReader> parent_reader{nullptr};

}  // namespace

ParentReader set_parent_reader(ParentReader reader) noexcept {
  return parent_reader.exchange(reader);
}

Parent current_span(Purpose purpose) noexcept {
  const ParentReader reader = parent_reader.load(std::memory_order_acquire);
  return reader != nullptr ? reader(purpose) : Parent{};
}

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
