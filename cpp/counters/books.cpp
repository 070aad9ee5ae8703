#include "counters/books.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "counters/device_book.h"

namespace otel_gpu::counters {
namespace {

constexpr Nanos kLongestWait = 2 * kSecond;

}  // namespace

struct Books::Sampled {
  const Device* device;
  Rota& rota = Rota::of(device);
  DeviceBook book{device};
  std::optional<Status> counters{};
  std::optional<Status> stalls{};
};

Books::Books(Losses& losses) : asked_for_(Rota::asked_for()), losses_(losses) {}
Books::~Books() = default;

Books::Sampled* Books::find(const Device* device) {
  const auto found = std::ranges::find(devices_, device, &Sampled::device);
  return found != devices_.end() ? found->get() : nullptr;
}

void Books::add_operation(const Event& event, SpanId work) {
  Sampled* sampled = find(event.device);
  if (sampled == nullptr) {
    const std::scoped_lock lock(mutex_);
    sampled = devices_.emplace_back(new Sampled{event.device}).get();
    sampled->rota.set_capturing(capturing_);
  }
  sampled->book.add(event, work);
}

std::vector<WorkReport> Books::measure(std::vector<WorkReport> closed, Nanos reported_until,
                                       bool all) {
  if (devices_.empty()) return closed;
  if (all) {
    for (const auto& sampled : devices_) sampled->rota.catch_up();
  }
  settle(reported_until);

  const Nanos time = now();
  for (WorkReport& work : closed) waiting_.push_back({std::move(work), time + kLongestWait});
  std::vector<WorkReport> ready;
  waiting_.remove_if([&](Waiting& waiting) {
    if (Sampled* sampled = find(waiting.work.device)) {
      const bool settled = waiting.work.totals.end <= sampled->book.settled_until();
      if (!settled && !all && time < waiting.deadline) return false;
      sampled->book.annotate(waiting.work);
    }
    ready.push_back(std::move(waiting.work));
    return true;
  });
  return ready;
}

void Books::settle(Nanos reported_until) {
  std::uint64_t lost = 0;
  for (const Loss reason :
       {Loss::buffer_full, Loss::invalid_time, Loss::unfinished, Loss::other_profiler}) {
    lost += losses_.count(reason);
  }
  const bool lost_more = std::exchange(operations_lost_, lost) != lost;

  const std::scoped_lock lock(mutex_);
  for (const auto& sampled : devices_) {
    Rota::Harvest harvest = sampled->rota.harvest();
    losses_.add(Loss::sample_lost, harvest.lost);
    sampled->counters = harvest.counters_status;
    sampled->stalls = harvest.stalls_status;
    if (lost_more) sampled->book.distrust_the_past();
    sampled->book.settle(std::move(harvest), reported_until);
  }
}

void Books::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  capturing_ = capturing;
  for (const auto& sampled : devices_) sampled->rota.set_capturing(capturing);
}

Snapshot Books::snapshot() {
  const std::scoped_lock lock(mutex_);
  Snapshot snapshot;
  std::optional<Status> counters;  // The worst of any device.
  std::optional<Status> stalls;
  for (const auto& sampled : devices_) {
    sampled->book.report(snapshot);
    counters = std::max(counters, sampled->counters);
    stalls = std::max(stalls, sampled->stalls);
  }
  if (counters) snapshot.statuses["counters"] = kStatuses[index_of(*counters)];
  if (stalls) snapshot.statuses["stalls"] = kStatuses[index_of(*stalls)];
  return snapshot;
}

}  // namespace otel_gpu::counters
