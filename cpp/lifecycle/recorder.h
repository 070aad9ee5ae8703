#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "capture/tracer.h"
#include "lifecycle/steering.h"
#include "model/job.h"
#include "otlp/metric_encoder.h"
#include "otlp/span_queue.h"
#include "recording/writer.h"

namespace otel_gpu::lifecycle {

// Starts the tracer, and writes what it reports from a thread of its own. Never destroyed.
class Recorder {
 public:
  explicit Recorder(const Job& job);

  // This process's, if it has one.
  static Recorder* instance() noexcept;

  void set_paused(bool paused);
  void parents_changed();
  // Returns whether everything that was launched so far has finished and is written.
  bool flush(Nanos timeout);
  // It only waits, and not for long, since exit() may be called with any lock held.
  void finish() noexcept;

 private:
  void record_until_finished();
  void obey();
  void apply_capturing();
  bool write(bool with_metrics);
  [[nodiscard]] bool is_sampled(TraceId trace) const;

  Tracer& tracer_ = Tracer::instance();
  const std::string resource_;
  const std::uint64_t
      sample_below_;  // Of a trace id's lower half, as the SDK's ratio sampler has it.
  const bool on_demand_;
  std::shared_ptr<otlp::SpanQueue> spans_;
  std::shared_ptr<Aggregator> aggregator_;
  Steering steering_;
  Wakeup wakeup_;
  std::atomic<bool> finishing_{false};
  std::atomic<bool> finished_{false};

  std::mutex switch_mutex_;
  bool paused_ = false;
  bool held_ = false;

  std::mutex write_mutex_;
  const std::string stem_ = RecordingFile::make_stem();
  RecordingFile traces_{stem_, "traces"};
  RecordingFile metrics_{stem_, "metrics"};
  otlp::MetricEncoder encoder_;
};

}  // namespace otel_gpu::lifecycle
