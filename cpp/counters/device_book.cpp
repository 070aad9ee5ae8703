#include "counters/device_book.h"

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

void DeviceBook::add(const Event& event, SpanId work) {
  timeline_.add_operation(event.start, event.end, work);
  if (event.type() == OperationType::kernel && event.duration() > kTooShort)
    unsettled_.push_back({event.start, event.end, event.label().text});
}

void DeviceBook::settle(Rota::Harvest harvest, Nanos reported_until) {
  add_samples(harvest);
  for (const StallSamples& samples : harvest.stalls) {
    const Label& label = *names_.kernel(samples.kernel.c_str())->label;
    entry_for(stalls_, label.text, &Stalls::total).add(samples);
  }
  if (names_.nearly_full()) names_.forget_kernels();

  timeline_.settle(harvest.read_until);
  settled_until_ = std::min(reported_until, harvest.read_until);
  std::erase_if(unsettled_, [&](const Run& run) {
    if (run.end <= settled_until_) book(run);
    return run.end <= settled_until_ || run.end < now() - kHistory;
  });
  timeline_.forget_before(now() - kHistory);
}

void DeviceBook::add_samples(Rota::Harvest& harvest) {
  for (auto& [pass, sample] : harvest.samples) {
    recent_[sample.end / kSecond * kSecond].add(*pass, sample);
    if (harvest.captured_from <= sample.start && sample.end <= harvest.captured_until)
      timeline_.add(*pass, std::move(sample));
  }
  recent_.erase(recent_.begin(), recent_.lower_bound(now() - kGaugeWindow));
}

void DeviceBook::book(const Run& run) {
  const Means means = timeline_.of_operation(run.start, run.end);
  if (means.all().empty()) return;
  Kernel& kernel = entry_for(kernels_, run.kernel, &Kernel::measured);
  kernel.means.add(means);
  kernel.measured += run.end - run.start;
}

void DeviceBook::annotate(WorkReport& work) {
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

void DeviceBook::report(Snapshot& snapshot) const {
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
