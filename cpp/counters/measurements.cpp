#include "counters/measurements.h"

#include <algorithm>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "counters/device_measurements.h"

namespace otel_gpu::counters {
namespace {

constexpr Nanos kLongestWait = 2 * kSecond;

// A device is sampled from its first operation on, so a process leaves alone the devices that it
// does not use. Closed work waits until its samples are in and all that ran beside it is known.
class Measurements final : public HardwareCounters {
 public:
  explicit Measurements(Losses& losses) : losses_(losses) {}

  void add(const Event& event, SpanId work) override;
  std::vector<WorkReport> measure(std::vector<WorkReport> closed, Nanos reported_until,
                                  bool all) override;
  void set_capturing(bool capturing) override;
  Snapshot snapshot() override;

 private:
  struct Sampled {
    const Device* device;
    SamplingThread& thread = SamplingThread::of(device);
    DeviceMeasurements measurements{device};
    std::optional<Status> counters{};
    std::optional<Status> stalls{};
  };
  struct Waiting {
    WorkReport work;
    Nanos deadline;
  };

  Sampled* find(const Device* device);
  void settle(Nanos reported_until);

  Losses& losses_;
  std::uint64_t operations_lost_ = 0;
  std::list<Waiting> waiting_;

  std::mutex mutex_;  // Over what a snapshot reads.
  bool capturing_ = false;
  std::vector<std::unique_ptr<Sampled>> devices_;
};

Measurements::Sampled* Measurements::find(const Device* device) {
  const auto found = std::ranges::find(devices_, device, &Sampled::device);
  return found != devices_.end() ? found->get() : nullptr;
}

void Measurements::add(const Event& event, SpanId work) {
  Sampled* sampled = find(event.device);
  if (sampled == nullptr) {
    const std::scoped_lock lock(mutex_);
    sampled = devices_.emplace_back(new Sampled{event.device}).get();
    sampled->thread.set_capturing(capturing_);
  }
  sampled->measurements.add(event, work);
}

std::vector<WorkReport> Measurements::measure(std::vector<WorkReport> closed, Nanos reported_until,
                                              bool all) {
  if (devices_.empty()) return closed;
  if (all) {
    for (const auto& sampled : devices_) sampled->thread.catch_up();
  }
  settle(reported_until);

  const Nanos time = now();
  for (WorkReport& work : closed) waiting_.push_back({std::move(work), time + kLongestWait});
  std::vector<WorkReport> ready;
  waiting_.remove_if([&](Waiting& waiting) {
    if (Sampled* sampled = find(waiting.work.device)) {
      const bool settled = waiting.work.totals.end <= sampled->measurements.settled_until();
      if (!settled && !all && time < waiting.deadline) return false;
      sampled->measurements.annotate(waiting.work);
    }
    ready.push_back(std::move(waiting.work));
    return true;
  });
  return ready;
}

void Measurements::settle(Nanos reported_until) {
  std::uint64_t lost = 0;
  for (const Loss reason :
       {Loss::buffer_full, Loss::invalid_time, Loss::unfinished, Loss::other_profiler}) {
    lost += losses_.count(reason);
  }
  const bool lost_more = std::exchange(operations_lost_, lost) != lost;

  const std::scoped_lock lock(mutex_);
  for (const auto& sampled : devices_) {
    SamplingThread::Results results = sampled->thread.take_results();
    losses_.add(Loss::sample_lost, results.lost);
    sampled->counters = results.counters_status;
    sampled->stalls = results.stalls_status;
    if (lost_more) sampled->measurements.discard_samples_so_far();
    sampled->measurements.settle(std::move(results), reported_until);
  }
}

void Measurements::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  capturing_ = capturing;
  for (const auto& sampled : devices_) sampled->thread.set_capturing(capturing);
}

Snapshot Measurements::snapshot() {
  const std::scoped_lock lock(mutex_);
  Snapshot snapshot;
  std::optional<Status> counters;  // The worst of any device.
  std::optional<Status> stalls;
  for (const auto& sampled : devices_) {
    sampled->measurements.report(snapshot);
    counters = std::max(counters, sampled->counters);
    stalls = std::max(stalls, sampled->stalls);
  }
  if (counters) snapshot.statuses[feature::kCounters] = kStatuses[index_of(*counters)];
  if (stalls) snapshot.statuses[feature::kStalls] = kStatuses[index_of(*stalls)];
  return snapshot;
}

}  // namespace

std::unique_ptr<HardwareCounters> make_measurements(Losses& losses) {
  if (!SamplingThread::asked_for()) return nullptr;
  return std::make_unique<Measurements>(losses);
}

}  // namespace otel_gpu::counters
