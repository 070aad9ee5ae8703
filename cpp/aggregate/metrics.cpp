#include "aggregate/metrics.h"

#include <utility>

#include "model/span_names.h"

namespace otel_gpu {
namespace {

void add_duration(Histogram& histogram, const Event& event, const WorkReport* work) {
  Exemplar& exemplar = histogram.exemplars[histogram.add(event.duration(), kDurationBuckets)];
  if (work != nullptr && !work->undecided) {  // An undecided trace may never be exported.
    exemplar = {
        .trace = work->trace, .span = work->span, .time = event.end, .duration = event.duration()};
  } else if (exemplar.span == 0) {  // For the filter `always_on`. One with a trace is worth more.
    exemplar.time = event.end;
    exemplar.duration = event.duration();
  }
}

}  // namespace

void Metrics::add(const Event& event, const WorkReport* work, SpanNameId span_name) {
  PerDevice& device = of(event.device);
  const Nanos duration = event.duration();
  add_duration(device.totals.durations[index_of(event.type())], event, work);
  if (event.on_device()) {
    device.busy.add(event.start, event.end);
    if (span_name != 0) {
      SpanTally& span = device.recent_spans[span_name];
      span.name = span_name;
      span.tally += {.amount = 1, .time = duration};
    }
  }

  if (event.type() == OperationType::kernel) {
    device.recent_kernels[event.label()] += {.amount = 1, .time = duration};
    if (keep_kernel_durations_) device.kernel_durations[event.label()].add(duration);
  } else if (event.type() == OperationType::memcpy) {
    device.totals.transfers[index_of(event.label().direction)] +=
        {.amount = event.bytes, .time = duration};
  } else if (event.type() == OperationType::collective || event.is_paging() ||
             event.type() == OperationType::allocation || event.type() == OperationType::call) {
    KindTotals& kind = device.totals.kinds[event.label()];
    kind.count += event.count;
    kind.tally += {.amount = event.bytes, .time = duration};
    if (event.type() == OperationType::collective) {
      add_duration(kind.histogram, event, work);
      device.totals.collective_pending_since = device.totals.collective_pending_since.value_or(0);
    } else if (event.is_paging()) {
      kind.histogram.add(static_cast<std::int64_t>(event.bytes), kSizeBuckets);
    }
  }
}

void Metrics::set_pending_collectives(const std::map<const Device*, Nanos>& since) {
  for (PerDevice& device : devices_) {
    if (device.totals.collective_pending_since) device.totals.collective_pending_since = 0;
  }
  for (const auto& [device, time] : since) of(device).totals.collective_pending_since = time;
}

void Metrics::set_memory_in_use(const std::map<const Device*, std::uint64_t>& bytes) {
  for (const auto& [device, in_use] : bytes) of(device).totals.memory_in_use = in_use;
}

std::vector<const Device*> Metrics::devices() const {
  std::vector<const Device*> devices;
  for (const PerDevice& device : devices_) {
    if (!device.totals.device->is_host()) devices.push_back(device.totals.device);
  }
  return devices;
}

void Metrics::forget_before(Nanos horizon) {
  for (PerDevice& device : devices_) device.busy.forget_before(horizon);
}

void Metrics::look_up_span_names() {
  for (PerDevice& device : devices_) {
    const SerialMap<SpanTally> recent = std::exchange(device.recent_spans, {});
    for (const auto& [id, tally] : recent.values()) {
      auto [name, root] = span_name_of(id);
      device.spans.add({std::move(name), std::move(root)}, tally);
    }
  }
}

void Metrics::copy_kernel_names() {
  copy_names_of_tallies();
  copy_names_of_durations();
}

std::vector<DeviceTotals> Metrics::totals(const MetricsReader& reader, Nanos wall_time) {
  look_up_span_names();
  copy_names_of_tallies();
  std::vector<DeviceTotals> totals;
  for (PerDevice& device : devices_) {
    device.totals.busy_time = device.busy.total();
    totals.push_back(device.totals);
    totals.back().kernels = device.kernels.totals(reader, wall_time);
    totals.back().spans = device.spans.totals(reader, wall_time);
  }
  return totals;
}

std::vector<KernelDurations> Metrics::take_kernel_durations() {
  copy_names_of_durations();
  return std::exchange(named_durations_, {});
}

void Metrics::copy_names_of_tallies() {
  for (PerDevice& device : devices_) {
    for (const auto& [label, tally] : device.recent_kernels.take())
      device.kernels.add(SeriesName(label->text, label->qualifier), tally);
  }
}

void Metrics::copy_names_of_durations() {
  for (PerDevice& device : devices_) {
    for (auto& [label, histogram] : device.kernel_durations.take()) {
      named_durations_.push_back(
          {.device = device.totals.device, .name = label->text, .histogram = std::move(histogram)});
    }
  }
}

Metrics::PerDevice& Metrics::of(const Device* device) {
  for (PerDevice& known : devices_) {
    if (known.totals.device == device) return known;
  }
  PerDevice& added = devices_.emplace_back();
  added.totals.device = device;
  return added;
}

}  // namespace otel_gpu
