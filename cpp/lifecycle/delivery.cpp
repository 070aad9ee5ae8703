#include "lifecycle/delivery.h"

#include <utility>

#include "counters/measurements.h"
#include "model/options.h"

namespace otel_gpu::lifecycle {

using recording::Signal;

Delivery::Delivery(const Job& job, Losses& losses, std::shared_ptr<recording::Writer> writer,
                   bool exports)
    : losses_(losses),
      writer_(std::move(writer)),
      exports_(exports),
      spans_(std::make_shared<otlp::SpanQueue>(options().spans_per_trace, losses)),
      aggregator_(std::make_shared<Aggregator>(
          AggregatorOptions{
              .limits = {.spans_per_trace = options().spans_per_trace,
                         .world_size = static_cast<std::uint32_t>(job.world_size.value_or(1))},
              .kernels = {.include = options().include_kernels,
                          .exclude = options().exclude_kernels},
              .keep_distributions = records()},
          Clock{.monotonic = now, .wall = wall_now}, spans_, losses,
          counters::make_measurements(losses))),
      encoder_(job.rank) {}

void Delivery::describe(Description description) {
  const std::scoped_lock lock(mutex_);
  description_ = std::move(description);
}

void Delivery::limit_exported_spans(std::optional<SpanLimits> limits) {
  const std::scoped_lock lock(mutex_);
  span_limits_ = limits;
}

std::optional<Delivery::Description> Delivery::description() {
  const std::scoped_lock lock(mutex_);
  return description_;
}

std::vector<otlp::Request> Delivery::take_spans(const otlp::SpanQueue::Sampler& sample) {
  const std::scoped_lock sampling(sampling_mutex_);
  // What has waited is taken first, so that it does not use up the room for the new spans.
  std::vector<otlp::Request> requests = empty(unexported_);
  queue_sampled(sample);
  for (otlp::Request& request : empty(unexported_)) requests.push_back(std::move(request));
  return within_limits(std::move(requests));
}

std::vector<otlp::Request> Delivery::within_limits(std::vector<otlp::Request> requests) {
  std::unique_lock lock(mutex_);
  const std::optional<SpanLimits> limits = span_limits_;
  lock.unlock();
  if (!limits) return {};
  for (otlp::Request& request : requests) {
    if (limits->may_change(request)) request.bytes = limit_spans(request.bytes, *limits);
  }
  return requests;
}

void Delivery::queue_spans(bool last_chance) {
  const std::optional<Description> known = description();
  if (!known || (!known->sample_below && !last_chance)) return;
  // Python may be starved in the middle of take_spans(), and must not hold this thread up.
  const std::unique_lock sampling(sampling_mutex_, std::try_to_lock);
  if (!sampling) return;
  const std::uint64_t bound = known->sample_below.value_or(kEveryTrace);
  queue_sampled([bound](TraceId trace) { return bound == kEveryTrace || trace.low < bound; });
}

void Delivery::queue_sampled(const otlp::SpanQueue::Sampler& sample) {
  const std::optional<Description> known = description();
  if (!known) return;
  std::vector<otlp::Request> requests = spans_->take(known->span_resource, sample);
  if (!exports_) return append(unrecorded_, std::move(requests), true);
  if (records()) append(unrecorded_, requests, true);
  append(unexported_, std::move(requests), known->has_span_exporters);
}

void Delivery::append(Backlog& backlog, std::vector<otlp::Request> requests, bool counts_losses) {
  const std::scoped_lock lock(mutex_);
  const bool full = backlog.bytes >= max_bytes();
  for (otlp::Request& request : requests) {
    if (full) {
      if (counts_losses) losses_.add(Loss::queue_full, request.count);
    } else {
      backlog.bytes += request.bytes.size();
      backlog.requests.push_back(std::move(request));
    }
  }
}

std::vector<otlp::Request> Delivery::empty(Backlog& backlog) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(backlog, {}).requests;
}

std::string Delivery::encode_totals(const MetricsReader& reader) {
  const std::scoped_lock lock(mutex_);
  return encoder_.encode(description_ ? description_->metric_resource : "",
                         aggregator_->snapshot(reader));
}

bool Delivery::record(bool with_metrics) {
  if (!records() || !description()) return true;
  bool written = true;
  for (const otlp::Request& request : empty(unrecorded_)) {
    if (writer_->write(Signal::traces, request.bytes)) continue;
    losses_.add(Loss::export_failed, request.count);
    written = false;
  }
  // The metrics come last, so that they count the spans that were lost just now.
  return (!with_metrics || record_metrics()) && written;
}

bool Delivery::record_metrics() {
  bool written = writer_->write(Signal::metrics, encode_totals({}));
  std::unique_lock lock(mutex_);
  const std::vector<std::string> distributions = encoder_.encode(
      description_ ? description_->metric_resource : "", aggregator_->take_distributions());
  lock.unlock();
  for (const std::string& request : distributions)
    written &= writer_->write(Signal::metrics, request);
  return written;
}

}  // namespace otel_gpu::lifecycle
