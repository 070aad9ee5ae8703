#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/aggregator.h"
#include "base/api.h"
#include "lifecycle/span_limits.h"
#include "model/job.h"
#include "otlp/metric_encoder.h"
#include "otlp/span_queue.h"
#include "recording/writer.h"

namespace otel_gpu::lifecycle {

// Turns what a run has counted into OTLP requests, for its recording and for Python's exporters.
// Any thread.
class OTEL_GPU_API Delivery {
 public:
  static constexpr std::uint64_t kEveryTrace = std::numeric_limits<std::uint64_t>::max();

  // What only the SDK knows, where there is one.
  struct Description {
    std::string span_resource;  // Encoded.
    std::string metric_resource;
    // The sampler keeps a trace if the lower half of its id is below this, as the SDK's ratio
    // sampler does. kEveryTrace keeps all. Empty if only Python can ask the sampler.
    std::optional<std::uint64_t> sample_below;
    bool has_span_exporters = false;
  };

  // `writer` is null where nothing is recorded.
  Delivery(const Job& job, Losses& losses, std::shared_ptr<recording::Writer> writer, bool exports);

  [[nodiscard]] const std::shared_ptr<Aggregator>& aggregator() const { return aggregator_; }
  [[nodiscard]] std::size_t max_bytes() const { return spans_->max_bytes(); }
  [[nodiscard]] bool records() const { return writer_ != nullptr; }
  void describe(Description description);
  // For what Python takes, and not for the recording. Empty where our scope is disabled.
  void limit_exported_spans(std::optional<SpanLimits> limits);

  // For Python: all spans since the last call. They are also queued for the recording.
  std::vector<otlp::Request> take_spans(const otlp::SpanQueue::Sampler& sample);
  // Queues them with the sampler of the description. If that has none, they wait for Python, unless
  // this is the `last_chance`: then all are kept.
  void queue_spans(bool last_chance);
  std::string encode_totals(const MetricsReader& reader);

  // Returns whether all that was queued is written. It waits for the disk.
  bool record(bool with_metrics);

 private:
  struct Backlog {
    std::vector<otlp::Request> requests;
    std::size_t bytes = 0;
  };

  void queue_sampled(const otlp::SpanQueue::Sampler& sample);
  std::vector<otlp::Request> within_limits(std::vector<otlp::Request> requests);
  void append(Backlog& backlog, std::vector<otlp::Request> requests, bool counts_losses);
  std::vector<otlp::Request> empty(Backlog& backlog);
  std::optional<Description> description();
  bool record_metrics();

  Losses& losses_;
  const std::shared_ptr<recording::Writer> writer_;
  const bool exports_;
  const std::shared_ptr<otlp::SpanQueue> spans_;
  const std::shared_ptr<Aggregator> aggregator_;

  // Held while Python's sampler runs, which may itself flush.
  std::recursive_mutex sampling_mutex_;

  std::mutex mutex_;  // Never held across the disk or a call into Python.
  std::optional<Description> description_;
  std::optional<SpanLimits> span_limits_ = SpanLimits{};
  otlp::MetricEncoder encoder_;
  Backlog unrecorded_;
  Backlog unexported_;
};

}  // namespace otel_gpu::lifecycle
