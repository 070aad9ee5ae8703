#include "lifecycle/recorder.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <exception>
#include <limits>
#include <thread>

#include "base/environment.h"
#include "base/log.h"
#include "lifecycle/parents.h"
#include "lifecycle/resource.h"
#include "lifecycle/termination.h"
#include "model/options.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr Nanos kPollPeriod = 100 * kMillisecond;
constexpr Nanos kMetricsPeriod = 5 * kSecond;
constexpr Nanos kExitTimeout = 300 * kMillisecond;  // For work that is still running.
constexpr Nanos kGrace = 5 * kSecond;               // For our own threads, beyond that.
constexpr std::uint64_t kEveryTrace = std::numeric_limits<std::uint64_t>::max();

std::atomic<Recorder*> current{nullptr};

bool await(const std::atomic<bool>& done, Nanos timeout) {
  const Nanos deadline = now() + timeout + kGrace;
  while (!done && now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return done;
}

template <class Step>
void guarded(Step step) noexcept {
  static std::atomic<bool> warned{false};
  try {
    step();
  } catch (const std::exception& error) {
    if (!warned.exchange(true)) warn(std::string("GPU data was lost: ") + error.what());
  }
}

}  // namespace

Recorder::Recorder(const Job& job)
    : resource_(encode_resource(job)),
      sample_below_(
          environment_integer<std::uint64_t>("OTEL_GPU_RUN_SAMPLE_BELOW").value_or(kEveryTrace)),
      on_demand_(options().only_sampled),
      encoder_(job.rank) {
  Limits limits{.world_size = static_cast<std::uint32_t>(job.world_size.value_or(1))};
  limits.spans_per_trace = options().spans_per_trace;
  spans_ = std::make_shared<otlp::SpanQueue>(limits.spans_per_trace, tracer_.losses());
  aggregator_ = std::make_shared<Aggregator>(limits, true, spans_, tracer_.losses());

  const std::scoped_lock not_yet(write_mutex_);
  std::thread([this] { record_until_finished(); }).detach();  // Before all that cannot be undone.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  current = this;
  tracer_.before_exit([] { instance()->finish(); });
  tracer_.start(aggregator_);
  obey();
}

Recorder* Recorder::instance() noexcept { return current; }

void Recorder::set_paused(bool paused) {
  const std::scoped_lock lock(switch_mutex_);
  paused_ = paused;
  apply_capturing();
}

void Recorder::parents_changed() {
  if (!on_demand_) return;
  const std::scoped_lock lock(switch_mutex_);
  apply_capturing();
}

bool Recorder::flush(Nanos timeout) {
  if (finishing_) return true;
  const std::shared_ptr<Flush> flush = tracer_.flush(timeout);
  await(flush->done, timeout);
  return write(true) && flush->caught_up;
}

void Recorder::finish() noexcept {
  finishing_ = true;
  wakeup_.signal();
  await(finished_, kExitTimeout);
}

void Recorder::record_until_finished() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  pthread_setname_np(pthread_self(), "otel-gpu-record");
  std::unique_lock(write_mutex_).unlock();  // The constructor is done.

  Nanos metrics_written = now();
  std::size_t devices = 0;
  while (!finishing_ && !termination::requested()) {
    guarded([&] {
      obey();
      // At once for a new device, since `otel-gpu run` then starts on its telemetry.
      const std::size_t known = std::exchange(devices, aggregator_->devices().size());
      const bool due = devices != known || now() - metrics_written >= kMetricsPeriod;
      if (due) metrics_written = now();
      write(due);
    });
    wakeup_.wait(steering_.time_to_poll(kPollPeriod));
  }

  finishing_ = true;
  Steering::close();
  guarded([&] {
    const std::shared_ptr<Flush> last = tracer_.stop(kExitTimeout);
    await(last->done, kExitTimeout);
    write(true);
  });
  termination::stop_deferring();
  finished_ = true;
}

void Recorder::obey() {
  const Steering::Wish wish = steering_.poll();
  const std::scoped_lock lock(switch_mutex_);
  held_ = wish.paused;
  if (wish.resumed) paused_ = false;
  apply_capturing();
  steering_.acknowledge();
}

void Recorder::apply_capturing() {
  if (!finishing_)
    tracer_.set_paused(paused_ || held_ || (on_demand_ && !sampled_parent_is_open()));
}

bool Recorder::write(bool with_metrics) {
  if (!tracer_.has_sources()) return true;
  const std::scoped_lock lock(write_mutex_);
  bool written = true;
  for (const otlp::Request& request :
       spans_->take(resource_, [this](TraceId trace) { return is_sampled(trace); })) {
    if (traces_.write(request.bytes)) continue;
    tracer_.losses().add(Loss::export_failed, request.count);
    written = false;
  }
  if (!with_metrics) return written;
  // Last, so that they count the spans that were lost just now.
  written &= metrics_.write(encoder_.encode(resource_, aggregator_->snapshot({})));
  for (const std::string& request : encoder_.encode(resource_, aggregator_->take_distributions()))
    written &= metrics_.write(request);
  return written;
}

bool Recorder::is_sampled(TraceId trace) const {
  return sample_below_ == kEveryTrace || trace.low < sample_below_;
}

}  // namespace otel_gpu::lifecycle
