#include "aggregate/aggregator.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/finally.h"
#include "model/trace_states.h"

namespace otel_gpu {
namespace {

constexpr std::size_t kBatchSize = 128;
// Device times are estimates of host time, so allow them this much error.
constexpr Nanos kClockSlack = 250 * kMillisecond;
constexpr Nanos kFaultDelay = 2 * kSecond;  // How late a driver may report a fault.
// An event is invalid if it starts this long before its launch, or ends this far in the future.
constexpr Nanos kMaxTimeError = 60 * kSecond;

}  // namespace

Aggregator::Aggregator(const AggregatorOptions& options, Clock clock,
                       std::shared_ptr<WorkSink> sink, Losses& losses,
                       std::unique_ptr<HardwareCounters> counters)
    : clock_(std::move(clock)),
      sink_(std::move(sink)),
      losses_(losses),
      budget_(options.limits),
      open_work_(budget_, steps_, options.kernels),
      counters_(std::move(counters)),
      metrics_(options.keep_distributions) {
  if (options.keep_distributions) patterns_.emplace();
}

void Aggregator::add(const Event& event, const Launch& launch) {
  batch_.emplace_back(event, launch);
  if (batch_.size() == kBatchSize) count_batch();
}

void Aggregator::add(std::span<const LaunchedEvent> events) {
  count_batch();
  count(events);
}

void Aggregator::count_batch() {
  const Finally count_none_twice([&] { batch_.clear(); });
  count(batch_);
}

void Aggregator::count(std::span<const LaunchedEvent> events) {
  const Nanos latest = clock_.monotonic() + kMaxTimeError;
  const std::scoped_lock lock(mutex_);
  for (const auto& [event, launch] : events) {
    const Nanos earliest = (launch.time != 0 ? launch.time : start_) - kMaxTimeError;
    if (event.start < earliest || event.end < event.start || event.end > latest) {
      losses_.add(Loss::invalid_time, event.count);
    } else if (event.is_paging()) {
      metrics_.add(event, nullptr, 0);
      bursts_.add_fault(event);
    } else if (event.device->is_host() && (event.type() == OperationType::collective ||
                                           event.type() == OperationType::module_load)) {
      Event placed = event;
      placed.device = only_device_if_none(event.device);
      count_operation(placed, launch);
    } else {
      count_operation(event, launch);
    }
  }
}

void Aggregator::count_operation(const Event& event, const Launch& launch) {
  const Range* range = ranges_.around(launch);
  if (patterns_) patterns_->add(event, launch.time);
  if (event.on_device()) bursts_.add_work(event, launch.parent);
  const WorkReport* work = open_work_.add(event, launch, range);
  if (counters_ && event.on_device()) counters_->add(event, work != nullptr ? work->span : 0);
  metrics_.add(event, work, range != nullptr ? range->inside.name : launch.parent.name);
}

const Device* Aggregator::only_device_if_none(const Device* device) const {
  if (!device->is_host()) return device;
  const std::vector<const Device*> devices = metrics_.devices();
  return devices.size() == 1 ? devices.front() : device;
}

void Aggregator::collective_pending(const Device* device, Nanos since) {
  const std::scoped_lock lock(mutex_);
  Nanos& oldest = pending_.try_emplace(only_device_if_none(device), since).first->second;
  oldest = std::min(oldest, since);
}

void Aggregator::set_status(std::string_view feature, std::string_view status) {
  const std::scoped_lock lock(mutex_);
  statuses_[feature] = status;
}

void Aggregator::end_ranges(Nanos time) {
  count_batch();
  ranges_.end_all(time);
}

void Aggregator::end_round(Nanos reported_until, bool close_all) {
  count_batch();
  // Nothing starts before it is launched, so busy time up to here is final.
  const Nanos horizon = reported_until - kClockSlack;
  {
    const std::scoped_lock lock(mutex_);
    metrics_.forget_before(horizon);
    metrics_.look_up_span_names();
    if (patterns_) patterns_->forget_before(horizon);
    metrics_.set_pending_collectives(std::exchange(pending_, {}));
    metrics_.set_memory_in_use(allocations_.in_use());
  }
  bursts_.settle(close_all ? std::numeric_limits<Nanos>::max() : reported_until,
                 [&](const Event& burst, const Parent& parent) {
                   const Launch launch{.parent = parent};
                   open_work_.add(burst, launch, ranges_.around(launch));
                 });
  bursts_.forget_before(reported_until - kFaultDelay);
  for (const RangeReport& range : ranges_.take_ended()) {
    // A step's gpu.work waits for its split.
    if (range.kind != ranges::Kind::step) open_work_.span_ended(range.span, range.end);
    sink_->write(range);
    if (!range.step_number) continue;
    const std::scoped_lock lock(mutex_);
    latest_step_ = {.number = *range.step_number, .duration = range.end - range.start};
  }
  ranges_.forget_before(reported_until - kFaultDelay);
  steps_.settle(reported_until, horizon, close_all,
                std::bind_front(&OpenWork::finish_step, &open_work_));
  auto closed =
      close_all ? open_work_.close_all() : open_work_.close_finished(reported_until, horizon);
  if (counters_) closed = counters_->measure(std::move(closed), reported_until, close_all);
  for (const WorkReport& work : closed) sink_->write(work);
  forget_trace_states_before(reported_until - kFaultDelay);
}

void Aggregator::release_kernel_names() {
  const std::scoped_lock lock(mutex_);
  metrics_.copy_kernel_names();
}

std::vector<const Device*> Aggregator::devices() {
  const std::scoped_lock lock(mutex_);
  return metrics_.devices();
}

void Aggregator::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  const Nanos time = clock_.monotonic();
  if (capturing_since_ != 0) capture_time_ += time - capturing_since_;
  if (patterns_ && capturing && capturing_since_ == 0) patterns_->resumed(time);
  capturing_since_ = capturing ? time : 0;
  if (counters_) counters_->set_capturing(capturing);
}

MetricsSnapshot Aggregator::snapshot(const MetricsReader& reader) {
  const std::scoped_lock lock(mutex_);
  MetricsSnapshot snapshot{.capture_time = capture_time_,
                           .devices = metrics_.totals(reader, clock_.wall()),
                           .statuses = statuses_};
  if (counters_) snapshot.counters = counters_->snapshot();
  snapshot.statuses.merge(snapshot.counters.statuses);
  if (capturing_since_ != 0) snapshot.capture_time += clock_.monotonic() - capturing_since_;
  for (std::size_t reason = 0; reason < snapshot.losses.size(); ++reason) {
    snapshot.losses[reason] = losses_.count(static_cast<Loss>(reason));
  }
  return snapshot;
}

EndedStep Aggregator::latest_step() {
  const std::scoped_lock lock(mutex_);
  return latest_step_;
}

Distributions Aggregator::take_distributions() {
  const std::scoped_lock lock(mutex_);
  return {.kernels = metrics_.take_kernel_durations(),
          .patterns = patterns_ ? patterns_->read() : std::vector<Pattern>()};
}

}  // namespace otel_gpu
