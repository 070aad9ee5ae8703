#include "aggregate/patterns.h"

#include <algorithm>
#include <limits>

namespace otel_gpu {

void Patterns::add(const Event& event, Nanos launched) {
  if (!event.on_device()) return;
  PerDevice& device = of(event.device);
  device.gaps.busy.add(event.start, event.end);
  if (event.type() == OperationType::kernel) {
    device.computing.add(event.start, event.end);
    device.either.add(event.start, event.end);
    if (launched != 0) device.pattern.queue_times.add(std::max<Nanos>(event.start - launched, 0));
  } else if (event.type() == OperationType::collective) {
    device.communicating.add(event.start, event.end);
    device.either.add(event.start, event.end);
  } else if (event.type() == OperationType::memcpy) {
    CopyPattern& copies = device.pattern.copies[{event.label().direction, event.pageable}];
    copies.durations.add(event.duration());
    copies.sizes.add(std::max<std::int64_t>(static_cast<std::int64_t>(event.bytes), 0));
  }
}

void Patterns::resumed(Nanos time) {
  for (PerDevice& device : devices_) device.gaps.resumes.push_back(time);
  resumes_.push_back(time);
}

void Patterns::forget_before(Nanos horizon) {
  for (PerDevice& device : devices_) {
    device.gaps.count_before(horizon, device.pattern.gaps);
    for (BusyTime* time : {&device.computing, &device.communicating, &device.either})
      time->forget_before(horizon);
  }
  std::erase_if(resumes_, [&](Nanos time) { return time < horizon; });
}

std::vector<Pattern> Patterns::read() {
  std::vector<Pattern> patterns;
  for (PerDevice& device : devices_) {
    Pattern& pattern = patterns.emplace_back(device.pattern);
    // On a copy, as a late operation may yet fill one of the latest gaps.
    Gaps(device.gaps).count_before(std::numeric_limits<Nanos>::max(), pattern.gaps);
    pattern.communication_time = device.communicating.total();
    pattern.exposed_time = std::clamp<Nanos>(device.either.total() - device.computing.total(), 0,
                                             pattern.communication_time);
  }
  return patterns;
}

void Patterns::Gaps::count_before(Nanos horizon, ExponentialHistogram& lengths) {
  const auto take_resumes = [&](Nanos until) {
    const auto end = std::ranges::upper_bound(resumes, until);
    const bool any = end != resumes.begin();
    resumes.erase(resumes.begin(), end);
    return any;
  };
  busy.forget_before(horizon, [&](Nanos start, Nanos end) {
    if (!take_resumes(start) && last_end && start > *last_end) lengths.add(start - *last_end);
    take_resumes(end);
    last_end = end;
  });
  // One is enough to rule out the open gap, however long the device stays idle.
  while (resumes.size() > 1 && resumes[1] < horizon) resumes.erase(resumes.begin() + 1);
}

Patterns::PerDevice& Patterns::of(const Device* device) {
  for (PerDevice& known : devices_) {
    if (known.pattern.device == device) return known;
  }
  PerDevice& added = devices_.emplace_back();
  added.pattern.device = device;
  added.gaps.resumes = resumes_;
  return added;
}

}  // namespace otel_gpu
