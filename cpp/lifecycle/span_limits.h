#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include "base/api.h"
#include "otlp/span_queue.h"

// OpenTelemetry's span limits. They are applied to requests that are already encoded, because the
// recording gets the same spans whole, and because `otel-gpu upload` has nothing else.
namespace otel_gpu::lifecycle {

struct SpanLimits {
  static constexpr std::size_t kNone = std::numeric_limits<std::size_t>::max();

  std::size_t attributes = kNone;
  std::size_t value_length = kNone;  // In characters, of a text or of each text in an array.
  std::size_t links = kNone;

  // False under the default limits, so that nearly every request is left as it is.
  [[nodiscard]] bool may_change(const otlp::Request& request) const;
};

// Each span of our scope keeps its first attributes and links, and counts the rest as dropped.
// Throws std::invalid_argument if `request` is not protobuf.
OTEL_GPU_API std::string limit_spans(std::string_view request, const SpanLimits& limits);

}  // namespace otel_gpu::lifecycle
