#include "lifecycle/run.h"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/thread.h"
#include "lifecycle/halt.h"
#include "lifecycle/termination.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr Nanos kPeriod = 100 * kMillisecond;
constexpr Nanos kPeriodWithNoGpu = 500 * kMillisecond;
constexpr Nanos kExitTimeout = 300 * kMillisecond;  // For work that is still running.
constexpr Nanos kDiskTimeout = 60 * kSecond;
constexpr double kLongestFlush = 1e6;  // Seconds. Infinity would overflow a deadline.
// Python takes its turn twice a second, and at once at a signal.
constexpr Nanos kPythonOverdue = 2 * kSecond;
constexpr Nanos kPythonOverdueAtSignal = kSecond;
constexpr MetricsReader kTop{.id = std::numeric_limits<std::uint64_t>::max()};

std::shared_ptr<Flush> already_done() {
  auto flush = std::make_shared<Flush>();
  flush->complete(true);
  return flush;
}

}  // namespace

Run::Run(Driver driver, std::shared_ptr<recording::Writer> writer, const Job& job)
    : driver_(driver),
      process_(getpid()),
      delivery_(job, tracer_.losses(), std::move(writer), driver == Driver::python) {}

std::shared_ptr<Run> Run::start(Driver driver, std::shared_ptr<recording::Writer> writer) {
  std::shared_ptr<Run> run(new Run(driver, std::move(writer), current_job()));
  // The thread is started before all that cannot be undone, and waits for that. It keeps the run
  // alive, so a forked child never destroys its parent's, whose locks may be held.
  const std::scoped_lock starting(run->mutex_);
  start_thread("otel-gpu-run", [run] { run->run_until_finished(); });
  termination::allow_deferring(run->wakeup_);
  run->tracer_.on_first_source(termination::defer_signals);
  run->tracer_.start(run->delivery_.aggregator());
  run->follow_steering();
  return run;
}

std::vector<otlp::Request> Run::take_spans(const otlp::SpanQueue::Sampler& sample) {
  python_seen_ = now();
  std::vector<otlp::Request> requests = delivery_.take_spans(sample);
  if (delivery_.records() && !requests.empty()) wakeup_.signal();
  return requests;
}

std::shared_ptr<Flush> Run::flush(double seconds) {
  const std::scoped_lock lock(mutex_);
  if (stop_) return stop_;
  const double timeout = seconds > 0 ? std::min(seconds, kLongestFlush) : 0;
  return tracer_.flush(static_cast<Nanos>(timeout * kSecond));
}

std::shared_ptr<Flush> Run::record(bool with_metrics) {
  if (!delivery_.records() || !tracer_.has_sources() || !has_thread()) return already_done();
  const std::scoped_lock lock(mutex_);
  if (finished_.done) return already_done();
  auto flush = std::make_shared<Flush>();
  flush->deadline = now() + kDiskTimeout;
  awaiting_record_.push_back(flush);
  metrics_requested_ |= with_metrics;
  wakeup_.signal();
  return flush;
}

std::shared_ptr<Flush> Run::stop() {
  if (!has_thread()) return already_done();
  const std::scoped_lock lock(mutex_);
  if (!stop_) {
    Steering::close();
    capture_.close();
    stop_ = tracer_.stop(kExitTimeout);
  }
  return stop_;
}

void Run::finish() {
  termination::stop_deferring();
  if (!has_thread()) return;
  const std::scoped_lock lock(mutex_);
  finished_.complete(true);
  wakeup_.signal();
}

void Run::end() noexcept {
  end_requested_ = true;
  wakeup_.signal();
  finished_.wait(now() + kExitTimeout);
}

// False in a child that was forked without Python's knowledge, and still has its parent's objects.
bool Run::has_thread() const { return getpid() == process_; }

void Run::run_until_finished() {
  std::unique_lock(mutex_).unlock();  // start() is done.
  while (!finished_.done) {
    if (termination::requested()) halt::alert_interpreter();
    warn_on_failure([&] {
      follow_steering();
      keep_recording();
    });
    if (must_end_now()) {
      end_on_this_thread();
    } else {
      wakeup_.wait(steering_.time_to_poll(tracer_.has_sources() ? kPeriod : kPeriodWithNoGpu));
    }
  }
  warn_on_failure([&] { keep_recording(); });  // A caller may have asked just before the end.
}

void Run::follow_steering() {
  capture_.follow(steering_.poll());
  steering_.acknowledge();
  if (steering_.is_asked_for_totals())
    steering_.answer(delivery_.encode_totals(kTop), delivery_.aggregator()->latest_step());
}

void Run::keep_recording() {
  if (!delivery_.records()) return;
  if (!tracer_.has_sources()) {
    // Python takes no turn until a GPU is used, and is not late with its first.
    python_seen_ = metrics_recorded_ = now();
    return;
  }
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Flush>> awaiting = std::exchange(awaiting_record_, {});
  bool with_metrics = std::exchange(metrics_requested_, false);
  lock.unlock();
  if (finished_.done && awaiting.empty()) return;
  bool written = false;
  const Finally answer([&] {
    for (const auto& flush : awaiting) flush->complete(written);
  });

  with_metrics |= now() - metrics_recorded_ >= kMetricsPeriod;
  if (driver_ == Driver::itself) {
    // At once for a new device, since `otel-gpu run` then starts on its telemetry.
    const std::size_t devices = delivery_.aggregator()->devices().size();
    with_metrics |= std::exchange(devices_recorded_, devices) != devices;
  }
  if (with_metrics) metrics_recorded_ = now();
  if (driver_ == Driver::itself || now() - python_seen_ > kPythonOverdue)
    delivery_.queue_spans(false);
  written = delivery_.record(with_metrics);
}

bool Run::must_end_now() {
  if (ended_here_) return false;
  if (driver_ == Driver::itself) return end_requested_ || termination::requested();
  return termination::requested() && now() - termination::requested_at() > kPythonOverdueAtSignal;
}

void Run::end_on_this_thread() {
  ended_here_ = true;
  warn_on_failure([&] {
    stop()->wait();
    if (!delivery_.records() || !tracer_.has_sources()) return;
    delivery_.queue_spans(true);
    delivery_.record(true);
  });
  // Python may yet get to its exporters. If it does not, the signal's timer ends the process.
  if (driver_ == Driver::itself) finish();
}

}  // namespace otel_gpu::lifecycle
