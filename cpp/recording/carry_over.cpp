#include "recording/carry_over.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "model/schema.h"

namespace otel_gpu::recording {
namespace {

using envelope::kItem;
using Kind = SettledSums::Kind;

// As CAPPED_METRICS in otel_gpu/recording/capped_series.py.
constexpr std::array kCapped{metric::kKernelLaunches.name, metric::kKernelTime.name,
                             metric::kSpanTime.name};
// Those whose highest reading a report gives.
constexpr std::array kWithPeaks{telemetry_metric::kPower, telemetry_metric::kTemperature,
                                telemetry_metric::kMemoryUsage};

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::find(names, name) != names.end();
}

std::string series_key(std::string_view point, bool with_start) {
  std::string key;
  otlp::ProtoWriter out(key);
  ProtoReader::each(point, [&](const ProtoField& field) {
    if (field.id == number_point::kAttributes) out.bytes(number_point::kAttributes, field.bytes);
    if (field.id == number_point::kStart && with_start) out.raw(field.number);
  });
  return key;
}

}  // namespace

void CarryOver::add(std::string_view request) {
  each_item(request, [&](const Origin& origin, std::string_view bytes) {
    const MetricView metric(bytes);
    const bool ours = origin.scope_name() == kScopeName;
    if (ours) resource_ = origin.resource;
    if (ours && metric.name == metric::kKernelDuration.name) {
      SettledSums& sums = settled(metric.name, Kind::exponential_histogram);
      return metric.each_point([&](auto point) { sums.add(point); });
    }
    Scope& scope = scopes_[std::string(origin.scope)];
    scope.resource = origin.resource;
    LastMetric& last = scope.metrics[std::string(metric.name)];
    last.bytes = bytes;
    if (ours && is_among(metric.name, kCapped)) follow_series(metric, last);
    if (ours && is_among(metric.name, kWithPeaks)) note_peaks(metric);
  });
  keep_sums_small();
}

// A series that was left out may return, and go on from its total, until the tracer forgets it.
void CarryOver::follow_series(const MetricView& metric, LastMetric& last) {
  for (LastPoint& point : last.series | std::views::values) ++point.readings_ago;
  metric.each_point(
      [&](auto point) { last.series[series_key(point, true)] = {.bytes = std::string(point)}; });
  std::erase_if(last.series, [&](const auto& each) {
    const bool forgotten = each.second.readings_ago > kRememberedReadings;
    if (forgotten) settled(metric.name, Kind::number).add(each.second.bytes);
    return forgotten;
  });
}

void CarryOver::note_peaks(const MetricView& metric) {
  metric.each_point([&](auto point) {
    std::string& peak = peaks_[std::string(metric.name)][series_key(point, false)];
    if (peak.empty() || number_point::value_of(point) > number_point::value_of(peak)) peak = point;
  });
}

SettledSums& CarryOver::settled(std::string_view name, Kind kind) {
  return settled_.try_emplace(std::string(name), kind).first->second;
}

void CarryOver::keep_sums_small() {
  for (;;) {
    std::size_t bytes = 0;
    SettledSums* largest = nullptr;
    for (SettledSums& sums : settled_ | std::views::values) {
      bytes += sums.bytes();
      if (largest == nullptr || sums.bytes() > largest->bytes()) largest = &sums;
    }
    if (largest == nullptr || bytes <= max_bytes_) return;
    const std::size_t before = largest->bytes();
    largest->forget_names_of_smaller_half();
    if (largest->bytes() >= before) return;
  }
}

std::string CarryOver::encode() const {
  std::string request;
  std::string items;
  otlp::ProtoWriter out(items);
  const auto write_metric = [&](std::string_view name, auto write_data) {
    out.nested(kItem, [&] {
      out.bytes(MetricView::kName, name);
      write_data();
    });
  };

  for (const auto& each : settled_) write_metric(each.first, [&] { each.second.write(out); });
  for (const auto& each : peaks_) {
    write_metric(each.first, [&] {
      out.nested(MetricView::kGauge, [&] {
        for (const auto& [key, point] : each.second) out.bytes(MetricView::kPoint, point);
      });
    });
  }
  // It comes first, and even if it is empty, as readers know the message by it.
  append_group(request, {.resource = resource_, .scope = scope_named(kCarriedOverScopeName)},
               items);

  const auto write_last = [&](const LastMetric& last) {
    items += last.bytes;
    // Protobuf merges a field that comes again, so these join the metric's own points.
    for (const LastPoint& point : last.series | std::views::values) {
      if (point.readings_ago != 0)
        out.nested(MetricView::kSum, [&] { out.bytes(MetricView::kPoint, point.bytes); });
    }
  };
  for (const auto& [scope, of_scope] : scopes_) {
    items.clear();
    for (const LastMetric& last : of_scope.metrics | std::views::values)
      out.nested(kItem, [&] { write_last(last); });
    append_group(request, {.resource = of_scope.resource, .scope = scope}, items);
  }
  return request;
}

}  // namespace otel_gpu::recording
