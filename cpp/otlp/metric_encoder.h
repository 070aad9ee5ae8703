#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "aggregate/aggregator.h"
#include "base/api.h"

namespace otel_gpu::otlp {

// Turns totals into export requests. One thread at a time.
class OTEL_GPU_API MetricEncoder {
 public:
  // A trace that was recorded earlier gives its own clock, on which its events are in wall time.
  explicit MetricEncoder(std::optional<std::int64_t> rank, std::function<Nanos()> trace_clock = {})
      : rank_(rank), trace_clock_(std::move(trace_clock)) {}

  // Cumulative. The cap on kernel names keeps this to one request.
  std::string encode(std::string_view resource, const MetricsSnapshot& snapshot);

  // The kernels' are deltas since the last call.
  std::vector<std::string> encode(std::string_view resource, const Distributions& distributions);

 private:
  [[nodiscard]] Nanos wall_time() const { return trace_clock_ ? trace_clock_() : wall_now(); }

  std::optional<std::int64_t> rank_;
  std::function<Nanos()> trace_clock_;
  ClockOffset wall_offset_;
  Nanos wall_start_ = wall_time();  // Fixed, since a new start time means a reset to a backend.
  Nanos durations_start_ = wall_start_;
};

}  // namespace otel_gpu::otlp
