#include "counters/device_measurements.h"

#include <algorithm>
#include <utility>

#include "counters/largest.h"

namespace otel_gpu::counters {
namespace {

constexpr Nanos kHistory = 20 * kSecond;  // Longer than a gpu.work stays open.
constexpr Nanos kGaugeWindow = 10 * kSecond;
constexpr Nanos kTooShort = 50 * kMicrosecond;  // For any vendor's samples.
constexpr std::size_t kKeptKernels = 2048;
constexpr std::size_t kHotKernels = 32;

Readings readings_of(const Means& means) {
  Readings readings;
  for (const Mean& mean : means.all()) {
    if (const auto value = mean.value()) readings.push_back({mean.column->attribute, *value});
  }
  return readings;
}

// A program that compiles kernels for ever gives up its coldest for each new one.
template <class Map, class Measure>
auto& entry_for(Map& kernels, const std::string& name, Measure measure) {
  if (kernels.size() == kKeptKernels && !kernels.contains(name))
    kernels.erase(largest(kernels, kKeptKernels, measure).back()->first);
  return kernels[name];
}

}  // namespace

void DeviceMeasurements::add(const Event& event, SpanId work) {
  timeline_.add_operation(event.start, event.end, work);
  if (event.type() == OperationType::kernel && event.duration() > kTooShort)
    unsettled_.push_back({event.start, event.end, event.label().text});
}

void DeviceMeasurements::settle(SamplingThread::Results results, Nanos reported_until) {
  add_samples(results);
  for (const StallSamples& samples : results.stalls) {
    const Label& label = *names_.kernel(samples.kernel.c_str())->label;
    entry_for(stalls_, label.text, &Stalls::total).add(samples);
  }
  if (names_.nearly_full()) names_.forget_kernels();

  timeline_.settle(results.read_until);
  settled_until_ = std::min(reported_until, results.read_until);
  std::erase_if(unsettled_, [&](const Run& run) {
    if (run.end <= settled_until_) add_to_kernel(run);
    return run.end <= settled_until_ || run.end < now() - kHistory;
  });
  timeline_.forget_before(now() - kHistory);
}

void DeviceMeasurements::add_samples(SamplingThread::Results& results) {
  for (auto& [pass, sample] : results.samples) {
    recent_[sample.end / kSecond * kSecond].add(*pass, sample);
    if (results.captured_from <= sample.start && sample.end <= results.captured_until)
      timeline_.add(*pass, std::move(sample));
  }
  recent_.erase(recent_.begin(), recent_.lower_bound(now() - kGaugeWindow));
}

void DeviceMeasurements::add_to_kernel(const Run& run) {
  const Means means = timeline_.of_operation(run.start, run.end);
  if (means.all().empty()) return;
  Kernel& kernel = entry_for(kernels_, run.kernel, &Kernel::measured);
  kernel.means.add(means);
  kernel.measured += run.end - run.start;
}

void DeviceMeasurements::annotate(WorkReport& work) {
  if (work.totals.device_time != 0 && work.totals.end <= settled_until_)
    work.counters = readings_of(timeline_.of_work(work.totals.start, work.totals.end, work.span));
  for (Operation& operation : work.operations) {
    const Event& event = operation.event;
    if (!event.on_device()) continue;
    if (event.duration() > kTooShort && event.end <= settled_until_)
      operation.counters = readings_of(timeline_.of_operation(event.start, event.end));
    if (const auto stalls = stalls_.find(event.label().text); stalls != stalls_.end())
      stalls->second.read(operation.counters);
  }
}

void DeviceMeasurements::report(Snapshot& snapshot) const {
  const auto add = [&](std::vector<CounterPoint>& points, const std::string& kernel,
                       const Means& means) {
    for (const Mean& mean : means.all()) {
      if (const auto value = mean.value())
        points.push_back({device_, kernel, mean.column->counter.name, *value, mean.time});
    }
  };
  Means lately;
  for (const auto& [second, means] : recent_) lately.add(means);
  add(snapshot.devices, {}, lately);
  for (const auto* kernel : largest(kernels_, kHotKernels, &Kernel::measured))
    add(snapshot.kernels, kernel->first, kernel->second.means);
  for (const auto* kernel : largest(stalls_, kHotKernels, &Stalls::total))
    kernel->second.report(device_, kernel->first, snapshot);
}

}  // namespace otel_gpu::counters
