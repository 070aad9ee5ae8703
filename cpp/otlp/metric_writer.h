#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/histograms.h"
#include "model/schema.h"
#include "otlp/common.h"
#include "otlp/span_attributes.h"

namespace otel_gpu::otlp {

// What differs between the messages of the kinds of metric.
struct Kind {
  unsigned data_field;
  unsigned attributes_field;
  unsigned temporality;
  unsigned min_field = 0;
  unsigned max_field = 0;
};
inline constexpr unsigned kDelta = 1, kCumulative = 2;
inline constexpr Kind kGauge{.data_field = 5, .attributes_field = 7, .temporality = 0};
inline constexpr Kind kSum{.data_field = 7, .attributes_field = 7, .temporality = kCumulative};
inline constexpr Kind kHistogram{.data_field = 9,
                                 .attributes_field = 9,
                                 .temporality = kCumulative,
                                 .min_field = 11,
                                 .max_field = 12};
inline constexpr Kind kExponential{.data_field = 10,
                                   .attributes_field = 1,
                                   .temporality = kDelta,
                                   .min_field = 12,
                                   .max_field = 13};

struct Series {
  const Device* device = nullptr;
  std::vector<std::pair<std::string_view, std::string_view>> attributes{};
  const Label* label = nullptr;
  std::uint32_t line = 0;
  Nanos start = 0;  // If it is later than the others'.
};

struct Period {
  Nanos start;
  Nanos end;
};

class MetricWriter {
 public:
  MetricWriter(Period period, std::optional<std::int64_t> rank) : period_(period), rank_(rank) {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  // A metric with no points is left out.
  template <class WritePoints>
  void metric(const Metric& metric, const Kind& kind, WritePoints write_points) {
    constexpr unsigned kName = 1, kDescription = 2, kUnit = 3, kTemporality = 2, kMonotonic = 3;
    const std::size_t before = bytes_.size();
    has_points_ = false;
    out_.nested(kScopeItem, [&] {
      out_.bytes(kName, metric.name);
      out_.bytes(kDescription, metric.description);
      out_.bytes(kUnit, metric.unit);
      out_.nested(kind.data_field, [&] {
        write_points();
        if (&kind != &kGauge) out_.varint(kTemporality, kind.temporality);
        if (&kind == &kSum) out_.varint(kMonotonic, 1);
      });
    });
    if (!has_points_) bytes_.resize(before);
  }

  template <class Number>
  void number(const Series& series, Number value) {
    constexpr unsigned kAsDouble = 4, kAsInt = 6;
    point(kSum, series,
          [&] { out_.fixed64(std::floating_point<Number> ? kAsDouble : kAsInt, value); });
  }

  void histogram(const Series& series, const Histogram& histogram, const BucketLayout& layout,
                 Nanos wall_offset) {
    point(kHistogram, series, [&] {
      summary(kHistogram, histogram.summary, layout.unit());
      buckets(histogram.buckets, layout.usual_bounds(), layout.unit());
      for (const Exemplar& latest : histogram.exemplars) {
        if (latest.time != 0) exemplar(latest, wall_offset);
      }
    });
  }

  // Only the buckets that have a value.
  void fine_histogram(const Series& series, const Histogram& histogram,
                      const BucketLayout& layout) {
    std::vector<std::uint64_t> counts;
    std::vector<std::uint64_t> bounds;
    for (std::size_t i = 0; i < histogram.fine_buckets.size(); ++i) {
      if (histogram.fine_buckets[i] == 0) continue;
      counts.push_back(histogram.fine_buckets[i]);
      bounds.push_back(layout.fine_bounds()[i]);
    }
    counts.push_back(0);  // Above the last bound.
    point(kHistogram, series, [&] {
      summary(kHistogram, histogram.summary, layout.unit());
      buckets(counts, bounds, layout.unit());
    });
  }

  void histogram(const Series& series, const ExponentialHistogram& histogram) {
    constexpr unsigned kScale = 6, kZeroCount = 7, kPositive = 8, kOffset = 1, kBuckets = 2;
    point(kExponential, series, [&] {
      summary(kExponential, histogram.summary, histogram.unit);
      out_.sint(kScale, ExponentialHistogram::kScale);
      out_.fixed64(kZeroCount, histogram.zeros);
      out_.nested(kPositive, [&] {
        out_.sint(kOffset, histogram.offset);
        out_.nested(kBuckets, [&] {
          for (const std::uint64_t count : histogram.buckets) out_.raw_varint(count);
        });
      });
    });
  }

 private:
  template <class WriteValue>
  void point(const Kind& kind, const Series& series, WriteValue write_value) {
    constexpr unsigned kPoints = 1, kStart = 2, kTime = 3;
    has_points_ = true;
    out_.nested(kPoints, [&] {
      Attributes attributes(out_, kind.attributes_field);
      if (series.device != nullptr && !series.device->is_host())
        attributes.add(attribute::kDeviceId, series.device->id);
      if (rank_) attributes.add(attribute::kRank, *rank_);
      for (const auto& [key, value] : series.attributes) attributes.add(key, value);
      if (series.line != 0) attributes.add(attribute::kCodeLine, series.line);
      if (series.label != nullptr) add_kind(attributes, *series.label);
      out_.fixed64(kStart, series.start != 0 ? series.start : period_.start);
      out_.fixed64(kTime, period_.end);
      write_value();
    });
  }

  void summary(const Kind& kind, const Summary& summary, double unit) {
    constexpr unsigned kCount = 4, kTotal = 5;
    out_.fixed64(kCount, summary.count);
    out_.fixed64(kTotal, static_cast<double>(summary.sum) / unit);
    out_.fixed64(kind.min_field, static_cast<double>(summary.min) / unit);
    out_.fixed64(kind.max_field, static_cast<double>(summary.max) / unit);
  }

  void buckets(const auto& counts, const auto& bounds, double unit) {
    constexpr unsigned kBuckets = 6, kBounds = 7;
    out_.nested(kBuckets, [&] {
      for (const std::uint64_t count : counts) out_.raw(count);
    });
    out_.nested(kBounds, [&] {
      for (const auto bound : bounds) out_.raw(static_cast<double>(bound) / unit);
    });
  }

  void exemplar(const Exemplar& exemplar, Nanos wall_offset) {
    constexpr unsigned kExemplars = 8, kTime = 2, kAsDouble = 3, kSpanId = 4, kTraceId = 5;
    out_.nested(kExemplars, [&] {
      out_.fixed64(kTime, exemplar.time + wall_offset);
      out_.fixed64(kAsDouble, to_seconds(exemplar.duration));
      if (exemplar.span == 0) return;
      write_id(out_, kSpanId, exemplar.span);
      write_id(out_, kTraceId, exemplar.trace);
    });
  }

  Period period_;
  std::optional<std::int64_t> rank_;
  std::string bytes_;
  ProtoWriter out_{bytes_};
  bool has_points_ = false;
};

}  // namespace otel_gpu::otlp
