#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/api.h"
#include "capture/tracer.h"
#include "lifecycle/capture_switch.h"
#include "lifecycle/delivery.h"
#include "lifecycle/steering.h"

namespace otel_gpu::lifecycle {

// One run of tracing in one process, with or without Python. A forked child starts another.
//
// Its thread answers `otel-gpu pause` and `top`, and writes the recording. Python, where there is
// one, takes the spans for its exporters and leads the stop. If it falls behind, because its
// threads are starved or patched, this thread keeps the recording going without it.
//
// Only end() waits. The other methods return a Flush to poll, so their callers may hold the GIL.
class OTEL_GPU_API Run {
 public:
  enum class Driver : std::uint8_t { itself, python };
  static constexpr Nanos kMetricsPeriod = 5 * kSecond;

  // `writer` is null where nothing is recorded.
  static std::shared_ptr<Run> start(Driver driver, std::shared_ptr<recording::Writer> writer);

  CaptureSwitch& capture() { return capture_; }
  Delivery& delivery() { return delivery_; }
  Tracer& tracer() { return tracer_; }
  [[nodiscard]] const std::string& steering_path() const { return steering_.path(); }

  // Python's turn, which also shows that it is keeping up.
  std::vector<otlp::Request> take_spans(const otlp::SpanQueue::Sampler& sample);

  // Done once the work launched so far is counted, or after `seconds`.
  std::shared_ptr<Flush> flush(double seconds);
  // Done once the spans so far are in the recording. It has caught up if all could be written.
  std::shared_ptr<Flush> record(bool with_metrics);

  // A run ends in this order: stop(), a last take_spans() and record(), and finish().
  std::shared_ptr<Flush> stop();
  void finish();
  // Has the run's own thread do all that. It only waits, and not for long, since exit() may be
  // called with any lock held.
  void end() noexcept;

 private:
  Run(Driver driver, std::shared_ptr<recording::Writer> writer, const Job& job);

  void run_until_finished();
  void follow_steering();
  void keep_recording();
  [[nodiscard]] bool must_end_now();
  void end_on_this_thread();
  [[nodiscard]] bool has_thread() const;

  Tracer& tracer_ = Tracer::instance();
  const Driver driver_;
  const pid_t process_;
  Delivery delivery_;
  CaptureSwitch capture_{tracer_};
  Steering steering_;
  Wakeup wakeup_;
  std::atomic<Nanos> python_seen_{now()};
  std::atomic<bool> end_requested_{false};
  Flush finished_;

  std::mutex mutex_;
  std::shared_ptr<Flush> stop_;
  std::vector<std::shared_ptr<Flush>> awaiting_record_;
  bool metrics_requested_ = false;

  // The run's thread's own.
  Nanos metrics_recorded_ = now();
  std::size_t devices_recorded_ = 0;
  bool ended_here_ = false;
};

}  // namespace otel_gpu::lifecycle
