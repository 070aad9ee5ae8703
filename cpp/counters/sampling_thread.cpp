#include "counters/sampling_thread.h"

#include <pthread.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <thread>

#include "base/finally.h"
#include "base/problems.h"
#include "base/thread.h"
#include "counters/driver_guard.h"
#include "model/options.h"

namespace otel_gpu::counters {
namespace {

constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
constexpr Nanos kTurn = 4 * kSecond;
constexpr int kBurstsPerTurn = 3;
constexpr Nanos kBurst = 30 * kMillisecond;
constexpr Nanos kStallWindow = 200 * kMillisecond;
constexpr Nanos kRetryDelay = 5 * kSecond;
constexpr Nanos kIdleCheck = 50 * kMillisecond;
// Capture may be switched for every request, which is too often to take and leave the hardware.
constexpr Nanos kReleaseDelay = 250 * kMillisecond;
constexpr Nanos kReadTimeout = 500 * kMillisecond;
constexpr std::size_t kMaxUntaken = 1 << 17;

// Every device, and every new attempt, would say the same.
void warn_once(std::string_view setting, const std::exception& problem) {
  static auto* said = new std::pair<std::mutex, std::set<std::string>>;
  const std::string line = std::string(setting) + ": " + problem.what();
  const std::scoped_lock lock(said->first);
  if (said->second.insert(line).second) report_problem(setting, setting, problem);
}

bool may_read_stalls() { return options().stalls && !DriverGuard::exiting(); }

Hardware& hardware_of(const Device& device) {
  if (!device.hardware)
    throw Refusal(Status::unavailable, "it needs a device that runs CUDA, ROCm or Level Zero");
  return *device.hardware;
}

}  // namespace

bool SamplingThread::asked_for() { return !options().counters.empty() || options().stalls; }

SamplingThread& SamplingThread::of(const Device* device) {
  static std::map<const Device*, SamplingThread*>* threads = [] {
    pthread_atfork(nullptr, nullptr,
                   [] { threads = new std::map<const Device*, SamplingThread*>; });
    return new std::map<const Device*, SamplingThread*>;
  }();
  SamplingThread*& thread = (*threads)[device];
  if (thread == nullptr) {
    thread = new SamplingThread(device);
    DriverGuard::precede_vendors_exit();
    start_thread("otel-gpu-sample", [thread] { thread->run(); });
  }
  return *thread;
}

void SamplingThread::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  if (capturing == (captured_until_ == kNever)) return;
  if (capturing) captured_from_ = now();
  captured_until_ = capturing ? kNever : now();
}

bool SamplingThread::wanted() {
  const std::scoped_lock lock(mutex_);
  return !DriverGuard::exiting() && now() - kReleaseDelay < captured_until_;
}

void SamplingThread::catch_up() {
  const Nanos time = now();
  catching_up_ = true;
  wait_for(kReadTimeout, [&] {
    const Nanos read_until = read_until_;
    const bool stalls_read = stalls_read_until_ >= time || !may_read_stalls();
    if (!in_window_ && stalls_read && (read_until == 0 || read_until >= time)) return true;
    wakeup_.signal();
    return false;
  });
  catching_up_ = false;
}

SamplingThread::Results SamplingThread::take_results() {
  // In this order: samples that come in between only make the time too cautious.
  const Nanos time = now();
  const Nanos read_until = read_until_;
  const std::scoped_lock lock(mutex_);
  Results results = std::exchange(results_, {});
  results.read_until = read_until == 0 ? time : std::max(read_until, time - kReadTimeout);
  results.captured_from = captured_from_;
  results.captured_until = captured_until_;
  results.counters_status = counters_.status;
  results.stalls_status = stalls_.status;
  return results;
}

void SamplingThread::run() {
  for (bool prepared = false;; wakeup_.wait(kIdleCheck)) {
    const DriverGuard guard;
    const bool stalls_awaited = catching_up_ && may_read_stalls();
    if (!wanted() && !stalls_awaited) continue;
    if (!std::exchange(prepared, true)) prepare();
    if (counters_.sampler == nullptr && stalls_.sampler == nullptr) break;
    if (stalls_awaited) read_running_stalls();
    while (wanted() && (counters_.ready() || stalls_.ready())) take_turn();
    counters_.release();
  }
  stalls_read_until_ = kNever;
}

template <class Action>
void SamplingThread::attempt(Feature& feature, Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    const Status status = refusal != nullptr ? refusal->status : Status::unavailable;
    feature.release();
    if (status != Status::busy) feature.sampler = nullptr;
    warn_once(feature.setting, error);
    feature.retry_at = now() + kRetryDelay;
    feature.status = status;
  }
}

void SamplingThread::prepare() {
  if (const auto names = options().counters; !names.empty()) {
    attempt(counters_, [&] {
      counter_sampler_ = hardware_of(*device_).counters();
      Plan plan = make_plan(names, *counter_sampler_);
      for (const SetupError& problem : plan.problems) warn_once(counters_.setting, problem);
      passes_ = std::move(plan.passes);
      if (passes_.empty()) {
        counters_.status = Status::unavailable;
      } else {
        counters_.sampler = counter_sampler_.get();
      }
    });
  }
  if (options().stalls) {
    attempt(stalls_, [&] {
      stall_sampler_ = hardware_of(*device_).stalls();
      stalls_.sampler = stall_sampler_.get();
    });
  }
  DriverGuard::precede_vendors_exit();
}

void SamplingThread::take_turn() {
  const Nanos end = now() + kTurn;
  if (stalls_.ready() && stall_sampler_->has_windows()) {
    counters_.release();  // They need the same hardware.
    attempt(stalls_, [&] { sample_stalls(); });
  }
  if (counters_.ready())
    attempt(counters_, [&] { count(passes_[turns_++ % passes_.size()], end); });
  while (wanted() && now() < end) wait(kIdleCheck);
}

void SamplingThread::wait(Nanos time) {
  wakeup_.wait(time);
  read_running_stalls();
}

void SamplingThread::read_running_stalls() {
  const Nanos time = now();
  const bool catching_up = catching_up_;
  if (stalls_.ready() && !stall_sampler_->has_windows()) {
    attempt(stalls_, [&] {
      if (catching_up) stall_sampler_->stop();
      read_stalls();
    });
  }
  if (catching_up) stalls_read_until_ = time;
}

void SamplingThread::set_on(Feature& feature) {
  feature.status = Status::on;
  if (!std::exchange(feature.has_run, true)) DriverGuard::precede_vendors_exit();
}

void SamplingThread::count(const Pass& pass, Nanos deadline) {
  const Finally end_turn([&] { read_until_ = 0; });
  for (int burst = 0; burst < kBurstsPerTurn; ++burst) {
    if (!wanted() || !counter_sampler_->start_burst(pass.sources)) break;
    read_until_ = now();
    set_on(counters_);
    std::this_thread::sleep_for(std::chrono::nanoseconds(kBurst));
    counter_sampler_->stop();
    read_counters(pass);
    read_until_ = 0;
  }
  if (!wanted()) return;
  counter_sampler_->start(pass.sources);
  read_until_ = now();
  set_on(counters_);
  while (wanted() && now() < deadline) {
    wait(counter_sampler_->read_period());
    read_counters(pass);
  }
  counter_sampler_->stop();
  read_counters(pass);
}

void SamplingThread::read_counters(const Pass& pass) {
  std::vector<Sample> samples;
  const std::uint64_t lost = counter_sampler_->read(samples);
  const Nanos latest = now() + kMillisecond;
  const std::scoped_lock lock(mutex_);
  results_.lost += lost;
  for (Sample& sample : samples) {
    const bool plausible =
        latest - kRetryDelay < sample.start && sample.start < sample.end && sample.end < latest;
    if (!plausible || results_.samples.size() == kMaxUntaken) {
      ++results_.lost;
      continue;
    }
    read_until_ = sample.end;
    results_.samples.emplace_back(&pass, std::move(sample));
  }
}

void SamplingThread::sample_stalls() {
  const Finally end_window([&] { in_window_ = false; });
  stall_sampler_->start();
  in_window_ = true;
  for (const Nanos end = now() + kStallWindow; wanted() && !catching_up_ && now() < end;)
    wakeup_.wait(kIdleCheck);
  stall_sampler_->stop();
  read_stalls();
  stall_sampler_->release();
}

void SamplingThread::read_stalls() {
  std::vector<StallSamples> samples;
  const std::uint64_t lost = stall_sampler_->read(samples);
  set_on(stalls_);
  const std::scoped_lock lock(mutex_);
  results_.lost += lost + append_up_to(kMaxUntaken, samples, results_.stalls);
}

}  // namespace otel_gpu::counters
