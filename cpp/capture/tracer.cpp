#include "capture/tracer.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "base/thread.h"

namespace otel_gpu {
namespace {

constexpr Nanos kPollPeriod = 200 * kMillisecond;
constexpr Nanos kFlushPollPeriod = 2 * kMillisecond;
constexpr std::size_t kMaxWaitingLinks = 16'384;

std::atomic<bool> exiting{false};

}  // namespace

Tracer& Tracer::instance() {
  static Tracer* tracer = [] {
    pthread_atfork(nullptr, nullptr, [] { tracer = new Tracer; });
    return new Tracer;
  }();
  return *tracer;
}

void Tracer::start(std::shared_ptr<Aggregation> aggregation) {
  const std::scoped_lock lock(mutex_);
  losses_.reset();
  aggregation_ = std::move(aggregation);
  for (const auto& flush : std::exchange(flushes_, {})) flush->complete(false);
  paused_ = false;
  started_ = true;
  apply_capturing();
}

void Tracer::set_paused(bool paused) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(paused_, paused) != paused) apply_capturing();
}

std::shared_ptr<Flush> Tracer::flush(Nanos timeout) {
  const std::scoped_lock lock(mutex_);
  return request(timeout, false);
}

std::shared_ptr<Flush> Tracer::stop(Nanos timeout) {
  const std::scoped_lock lock(mutex_);
  started_ = false;
  apply_capturing();
  return request(timeout, true);
}

std::shared_ptr<Flush> Tracer::request(Nanos timeout, bool last) {
  auto flush = std::make_shared<Flush>();
  flush->time = now();
  flush->deadline = flush->time + timeout;
  flush->last = last;
  if (sources_.empty() || !aggregation_) {
    flush->complete(true);
  } else {
    flushes_.push_back(flush);
    wakeup_.signal();
  }
  return flush;
}

void Tracer::attach(Source& source) {
  const std::scoped_lock lock(mutex_);
  if (sources_.empty()) start_polling();
  sources_.push_back(&source);
  has_sources_ = true;
  apply_capturing();
  // Registered after the vendor's own exit handlers, so it runs before them: from then on the
  // tracer thread must stay out of the driver.
  static_cast<void>(std::atexit([] {
    if (const auto action = instance().before_exit_.load()) action();
    exiting = true;
    const std::unique_lock wait_for_round(
        instance().round_mutex_, std::chrono::system_clock::now() + std::chrono::seconds(1));
  }));
}

void Tracer::span_linked(SpanId span, std::vector<Link> links) {
  const std::scoped_lock lock(mutex_);
  // With no tracer thread to take them, only those of the span that starts the GPU can matter.
  if (links_.size() == kMaxWaitingLinks) links_.clear();
  links_.emplace_back(span, std::move(links));
}

bool Tracer::note_range(const ranges::Note& note) noexcept {
  if (!has_sources() || !started()) return false;
  // A lost start only costs a span, but a lost end would make one wrong.
  if (range_notes_->push(note, note.start != 0 ? kRangeNotes / 4 : 0)) return true;
  if (note.end != 0) losses_.add(Loss::buffer_full);
  return false;
}

void Tracer::add(const Event& event, const Launch& launch) {
  // A range is noted before the launches inside it, but perhaps since this round began.
  const RangeId range = launch.parent.range;
  if (range != 0 && range != std::exchange(last_range_, range)) read_ranges();
  round_aggregation_->add(event, launch);
}

void Tracer::read_ranges() {
  range_notes_->drain([&](const ranges::Note& note) { round_aggregation_->add(note); });
}

void Tracer::span_ended(SpanId span) noexcept {
  // If the ring is full, the span's work closes at its maximum age instead.
  if (has_sources()) static_cast<void>(span_ends_->push({.span = span, .time = now()}));
}

void Tracer::apply_capturing() {
  const bool capturing = started_ && !paused_ && !sources_.empty();
  capturing_ = capturing;
  for (Source* source : sources_) source->set_capturing(capturing);
  if (aggregation_) aggregation_->set_capturing(capturing);
}

void Tracer::start_polling() {
  if (const auto action = on_first_source_.load()) action();
  span_ends_ = std::make_unique<SpanEnds>(wakeup_);
  range_notes_ = std::make_unique<RangeNotes>(wakeup_);
  start_thread("otel-gpu", [this] { poll_forever(); });
}

void Tracer::poll_forever() {
  for (;;) {
    Nanos pause = kPollPeriod;
    warn_on_failure([&] {
      const std::scoped_lock lock(round_mutex_);
      if (!exiting) pause = run_round();
    });
    wakeup_.wait(pause);
  }
}

// Returns how long to wait for the next round.
Nanos Tracer::run_round() {
  std::unique_lock lock(mutex_);
  round_aggregation_ = aggregation_;
  const std::vector<Source*> sources = sources_;
  std::vector<std::shared_ptr<Flush>> due = flushes_;
  lock.unlock();
  if (!round_aggregation_) return kPollPeriod;

  const Nanos time = now();
  round_aggregation_->begin_round();
  span_ends_->drain(
      [&](const SpanEnd& end) { round_aggregation_->span_ended(end.span, end.time); });
  lock.lock();
  for (auto& [span, links] : std::exchange(links_, {}))
    round_aggregation_->span_linked(span, std::move(links));
  lock.unlock();
  read_ranges();
  Nanos reported_until = time;
  for (Source* source : sources) reported_until = std::min(reported_until, source->poll(*this));

  std::erase_if(due, [&](const auto& flush) {
    return reported_until < flush->time && time < flush->deadline;
  });
  const bool last = std::ranges::any_of(due, [](const auto& flush) { return flush->last; });
  if (last) {
    for (Source* source : sources) source->abandon(*this);
    round_aggregation_->end_ranges(time);
  }
  // Work that is still open refers to its kernels' names.
  const bool forgetting_names = names_.nearly_full();
  round_aggregation_->end_round(reported_until, forgetting_names || !due.empty());
  if (forgetting_names || last) round_aggregation_->release_kernel_names();
  if (forgetting_names) names_.forget_kernels();

  lock.lock();
  if (last && aggregation_ == round_aggregation_) {
    aggregation_.reset();
    due = flushes_;  // No later round will serve them.
  }
  for (const auto& flush : due) {
    flush->complete(reported_until >= flush->time);
    std::erase(flushes_, flush);
  }
  return flushes_.empty() ? kPollPeriod : kFlushPollPeriod;
}

}  // namespace otel_gpu
