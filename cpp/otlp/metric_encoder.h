#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/aggregator.h"
#include "base/api.h"

namespace otel_gpu::otlp {

// Turns totals into export requests. One thread at a time.
class OTEL_GPU_API MetricEncoder {
 public:
  explicit MetricEncoder(std::optional<std::int64_t> rank) : rank_(rank) {}

  // Cumulative. The cap on kernel names keeps this to one request.
  std::string encode(std::string_view resource, const MetricsSnapshot& snapshot);

  // The kernels' are deltas since the last call.
  std::vector<std::string> encode(std::string_view resource, const Distributions& distributions);

 private:
  std::optional<std::int64_t> rank_;
  ClockOffset wall_offset_;
  Nanos wall_start_ = wall_now();  // Fixed, since a new start time means a reset to a backend.
  Nanos durations_start_ = wall_start_;
};

}  // namespace otel_gpu::otlp
