#include "otlp/pattern_encoder.h"

namespace otel_gpu::otlp {
namespace {

constexpr Kind kCumulativeExponential = [] {
  Kind kind = kExponential;
  kind.temporality = kCumulative;
  return kind;
}();

void write_histograms(MetricWriter& out, const Metric& metric, std::span<const Pattern> patterns,
                      ExponentialHistogram Pattern::* histogram) {
  out.metric(metric, kCumulativeExponential, [&] {
    for (const Pattern& pattern : patterns) {
      if ((pattern.*histogram).summary.count != 0)
        out.histogram({pattern.device}, pattern.*histogram);
    }
  });
}

void write_copies(MetricWriter& out, const Metric& metric, std::span<const Pattern> patterns,
                  ExponentialHistogram CopyPattern::* histogram) {
  out.metric(metric, kCumulativeExponential, [&] {
    for (const Pattern& pattern : patterns) {
      for (const auto& [kind, copies] : pattern.copies) {
        const auto& [direction, pageable] = kind;
        Series series{pattern.device,
                      {{attribute::kTransferDirection, kDirections[index_of(direction)]}}};
        if (pageable) {
          series.attributes.emplace_back(attribute::kHostMemory,
                                         *pageable ? host_memory::kPageable : host_memory::kPinned);
        }
        out.histogram(series, copies.*histogram);
      }
    }
  });
}

}  // namespace

void write_patterns(MetricWriter& out, std::span<const Pattern> patterns) {
  write_histograms(out, metric::kIdleDuration, patterns, &Pattern::gaps);
  write_histograms(out, metric::kQueueDuration, patterns, &Pattern::queue_times);
  write_copies(out, metric::kCopyDuration, patterns, &CopyPattern::durations);
  write_copies(out, metric::kCopySize, patterns, &CopyPattern::sizes);
  out.metric(metric::kCommunicationTime, kGauge, [&] {
    for (const Pattern& pattern : patterns) {
      if (pattern.communication_time == 0) continue;
      out.number({pattern.device, {{attribute::kOverlap, overlap::kExposed}}},
                 to_seconds(pattern.exposed_time));
      out.number({pattern.device, {{attribute::kOverlap, overlap::kHidden}}},
                 to_seconds(pattern.communication_time - pattern.exposed_time));
    }
  });
}

}  // namespace otel_gpu::otlp
