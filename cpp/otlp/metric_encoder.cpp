#include "otlp/metric_encoder.h"

#include <utility>

#include "otlp/counter_metrics.h"
#include "otlp/metric_writer.h"
#include "otlp/pattern_encoder.h"

namespace otel_gpu::otlp {
namespace {

using Tallies = std::vector<std::pair<Series, Tally>>;
using Histograms = std::vector<std::pair<Series, const Histogram*>>;

Series series_of(const Device* device, const NamedTotal& total, std::string_view name_key,
                 std::string_view qualifier_key) {
  return {.device = device,
          .attributes = {{name_key, total.name.first}, {qualifier_key, total.name.second}},
          .start = total.start};
}

void write_tallies(MetricWriter& out, const Metric& amount, const Metric& time,
                   const Tallies& tallies) {
  out.metric(amount, kSum, [&] {
    for (const auto& [series, tally] : tallies) out.number(series, tally.amount);
  });
  out.metric(time, kSum, [&] {
    for (const auto& [series, tally] : tallies) out.number(series, to_seconds(tally.time));
  });
}

// otel_gpu/export/histograms.py makes whichever buckets a reader asks for from the `fine` metric.
void write_histograms(MetricWriter& out, const Metric& usual, const Metric& fine,
                      const Histograms& histograms, const BucketLayout& layout, Nanos wall_offset) {
  out.metric(usual, kHistogram, [&] {
    for (const auto& [series, histogram] : histograms)
      out.histogram(series, *histogram, layout, wall_offset);
  });
  out.metric(fine, kHistogram, [&] {
    for (const auto& [series, histogram] : histograms)
      out.fine_histogram(series, *histogram, layout);
  });
}

Histograms durations_of(const std::vector<DeviceTotals>& devices) {
  Histograms histograms;
  for (const DeviceTotals& totals : devices) {
    for (std::size_t i = 0; i < kOperationTypes.size(); ++i) {
      if (totals.durations[i].summary.count == 0) continue;
      histograms.emplace_back(
          Series{totals.device, {{attribute::kOperationType, kOperationTypes[i]}}},
          &totals.durations[i]);
    }
  }
  return histograms;
}

Histograms histograms_of(const std::vector<DeviceTotals>& devices, OperationType type) {
  Histograms histograms;
  for (const DeviceTotals& device : devices) {
    for (const auto& [label, totals] : device.kinds.items()) {
      if (label->type == type)
        histograms.emplace_back(Series{.device = device.device, .label = label}, &totals.histogram);
    }
  }
  return histograms;
}

void write_devices(MetricWriter& out, const std::vector<DeviceTotals>& devices, Nanos wall_offset) {
  Tallies kernels;
  Tallies transfers;
  for (const DeviceTotals& totals : devices) {
    for (const NamedTotal& kernel : totals.kernels) {
      kernels.emplace_back(
          series_of(totals.device, kernel, attribute::kKernelName, attribute::kKernelCategory),
          kernel.tally);
    }
    for (std::size_t i = 0; i < kDirections.size(); ++i) {
      if (totals.transfers[i].amount == 0) continue;
      transfers.emplace_back(
          Series{totals.device, {{attribute::kTransferDirection, kDirections[i]}}},
          totals.transfers[i]);
    }
  }
  write_tallies(out, metric::kKernelLaunches, metric::kKernelTime, kernels);
  write_tallies(out, metric::kTransferSize, metric::kTransferTime, transfers);
  out.metric(metric::kSpanTime, kSum, [&] {
    for (const DeviceTotals& totals : devices) {
      for (const NamedTotal& span : totals.spans) {
        out.number(series_of(totals.device, span, attribute::kSpanName, attribute::kSpanRoot),
                   to_seconds(span.tally.time));
      }
    }
  });
  out.metric(metric::kMemoryUsage, kGauge, [&] {
    for (const DeviceTotals& totals : devices) {
      if (totals.memory_in_use) out.number({totals.device}, *totals.memory_in_use);
    }
  });
  out.metric(metric::kBusyTime, kSum, [&] {
    for (const DeviceTotals& totals : devices) {
      if (!totals.device->is_host()) out.number({totals.device}, to_seconds(totals.busy_time));
    }
  });
  write_histograms(out, metric::kOperationDuration, metric::kFineOperationDuration,
                   durations_of(devices), kDurationBuckets, wall_offset);
}

void write_kinds(MetricWriter& out, const std::vector<DeviceTotals>& devices, Nanos wall_offset) {
  const auto write = [&](const Metric& metric, const Kind& kind, OperationType type,
                         auto write_point) {
    out.metric(metric, kind, [&] {
      for (const DeviceTotals& device : devices) {
        for (const auto& [label, totals] : device.kinds.items()) {
          if (label->type == type)
            write_point(Series{.device = device.device, .label = label}, totals);
        }
      }
    });
  };
  const auto count = [&](const Series& series, const KindTotals& totals) {
    out.number(series, totals.count);
  };
  const auto bytes = [&](const Series& series, const KindTotals& totals) {
    if (totals.tally.amount != 0) out.number(series, totals.tally.amount);
  };
  const auto time = [&](const Series& series, const KindTotals& totals) {
    out.number(series, to_seconds(totals.tally.time));
  };
  using enum OperationType;
  write_histograms(out, metric::kCollectiveDuration, metric::kFineCollectiveDuration,
                   histograms_of(devices, collective), kDurationBuckets, wall_offset);
  write(metric::kCollectiveSize, kSum, collective, bytes);
  write(metric::kPageFaults, kSum, page_fault, [&](const Series& series, const KindTotals& totals) {
    if (!series.label->qualifier.empty()) out.number(series, totals.count);
  });
  write(metric::kThrashing, kSum, page_fault, [&](const Series& series, const KindTotals& totals) {
    if (series.label->qualifier.empty()) out.number(series, totals.count);
  });
  write_histograms(out, metric::kMigrationSize, metric::kFineMigrationSize,
                   histograms_of(devices, migration), kSizeBuckets, wall_offset);
  write(metric::kMigrationTime, kSum, migration, time);
  write(metric::kMemoryOperations, kSum, allocation, count);
  write(metric::kMemorySize, kSum, allocation, bytes);
  write(metric::kCalls, kSum, call, count);
  write(metric::kCallTime, kSum, call, time);
  out.metric(metric::kCollectiveAge, kGauge, [&] {
    for (const DeviceTotals& device : devices) {
      if (const auto since = device.collective_pending_since) {
        out.number({device.device}, *since == 0 ? 0 : to_seconds(now() - *since));
      }
    }
  });
}

}  // namespace

std::string MetricEncoder::encode(std::string_view resource, const MetricsSnapshot& snapshot) {
  MetricWriter out({.start = wall_start_, .end = wall_time()}, rank_);
  const Nanos wall_offset = trace_clock_ ? 0 : wall_offset_.measure(wall_now);
  write_devices(out, snapshot.devices, wall_offset);
  write_kinds(out, snapshot.devices, wall_offset);
  write_counters(out, snapshot.counters);
  out.metric(metric::kFeatureStatus, kGauge, [&] {
    for (const auto& [feature, status] : snapshot.statuses) {
      out.number({nullptr, {{attribute::kFeature, feature}, {attribute::kStatus, status}}},
                 std::int64_t{1});
    }
  });
  out.metric(metric::kDropped, kSum, [&] {
    for (std::size_t i = 0; i < kLossReasons.size(); ++i) {
      out.number({nullptr, {{attribute::kReason, kLossReasons[i]}}}, snapshot.losses[i]);
    }
  });
  out.metric(metric::kCaptureTime, kSum,
             [&] { out.number({}, to_seconds(snapshot.capture_time)); });
  return make_request(resource, out.bytes());
}

std::vector<std::string> MetricEncoder::encode(std::string_view resource,
                                               const Distributions& distributions) {
  const std::vector<KernelDurations>& durations = distributions.kernels;
  const Period period{.start = durations_start_, .end = wall_time()};
  durations_start_ = period.end;
  std::vector<std::string> requests;
  for (auto next = durations.begin(); next != durations.end();) {
    MetricWriter out(period, rank_);
    out.metric(metric::kKernelDuration, kExponential, [&] {
      for (; next != durations.end() && out.bytes().size() < kRequestBytes; ++next) {
        out.histogram({next->device, {{attribute::kKernelName, next->name}}}, next->histogram);
      }
    });
    requests.push_back(make_request(resource, out.bytes()));
  }
  MetricWriter out({.start = wall_start_, .end = period.end}, rank_);
  write_patterns(out, distributions.patterns);
  if (!out.bytes().empty()) requests.push_back(make_request(resource, out.bytes()));
  return requests;
}

}  // namespace otel_gpu::otlp
