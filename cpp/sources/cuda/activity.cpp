#include "sources/cuda/activity.h"

#include <array>
#include <chrono>
#include <cstring>
#include <new>
#include <thread>
#include <utility>

#include "base/log.h"
#include "sources/cuda/unified_memory.h"

namespace otel_gpu::cuda {
namespace {

// The second tells of code that is loaded on first use.
constexpr std::array kKernelKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                  CUPTI_ACTIVITY_KIND_OVERHEAD};
// Never off while the kernels' are on: then graph replays leak device memory in CUPTI 13.0.
constexpr std::array kCopyKinds{CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                CUPTI_ACTIVITY_KIND_MEMSET};

constexpr CUpti_ActivityKind kPaging = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;

constexpr std::uint32_t kFirstVersionWithSafeClock = 130100;
constexpr Nanos kClockStep = kMillisecond;
constexpr Nanos kHandoverTimeout = 2 * kSecond;

}  // namespace

Activity::Activity(const Cupti& cupti, Tracer& tracer, Subscriber& subscriber, bool whole_graphs)
    : cupti_(cupti),
      tracer_(tracer),
      subscriber_(subscriber),
      whole_graphs_(whole_graphs),
      keeps_copies_on_(mishandles_copies(cupti)),
      records_(cupti) {
  instance_ = this;
  cupti_.check(cupti_.register_buffers(
      [](std::uint8_t** bytes, std::size_t* size, std::size_t* max_records) {
        instance_->on_request(bytes, size, max_records);
      },
      [](CUcontext context, std::uint32_t stream, std::uint8_t* bytes, std::size_t size,
         std::size_t filled) { instance_->on_complete({context, stream, bytes, size, filled}); }));
  std::uint8_t zeroed = 1;
  std::size_t size = sizeof zeroed;
  cupti_.set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);
  measure_clock();
  // By default CUPTI follows the wall clock, steps and all. A clock of ours could give zero times
  // from 12.6 to 13.0.
  if (cupti_.version() >= kFirstVersionWithSafeClock) install_our_clock();
  // Chosen once: CUPTI cannot change this for a graph that exists.
  if (!whole_graphs_) return;
  if (cupti_.enable_device_graphs != nullptr) cupti_.enable_device_graphs(1);
  cupti_.check(cupti_.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
}

bool Activity::enable_unified_memory() {
  const std::scoped_lock lock(mutex_);
  unified_memory_ = !stopped() && configure_unified_memory(cupti_) == CUPTI_SUCCESS &&
                    cupti_.enable(kPaging) == CUPTI_SUCCESS;
  return unified_memory_;
}

CUptiResult Activity::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  if (keeps_copies_on_) {
    // Copies since the last run have no notes, so they must not share a buffer with this run's.
    if (capturing && between_runs_ && !lent_ && !stopped()) cupti_.flush(0);
    if (capturing) between_runs_ = false;
    buffers_.set_paused(!capturing);
  }
  capturing_ = capturing;
  return lent_ ? CUPTI_SUCCESS : switch_our_kinds();
}

CUptiResult Activity::switch_kind(CUpti_ActivityKind kind, bool on) {
  if (kind == CUPTI_ACTIVITY_KIND_MEMSET) return subscriber_.stale_copy().record_fills(on);
  return on ? cupti_.enable(kind) : cupti_.disable(kind);
}

CUptiResult Activity::switch_our_kinds() {
  return switch_kinds(capturing_, capturing_ || keeps_copies_on_);
}

CUptiResult Activity::switch_kinds(bool kernels, bool copies) {
  if (stopped() || (kernels == kernels_on_ && copies == copies_on_)) return CUPTI_SUCCESS;
  subscriber_.set_recording(false);
  if (copies && !copies_on_) subscriber_.stale_copy().suspect_all_threads();
  CUptiResult failure = CUPTI_SUCCESS;
  const auto switch_group = [&](const auto& kinds, bool& is_on, bool on) {
    if (std::exchange(is_on, on) == on) return;
    for (const CUpti_ActivityKind kind : kinds) {
      if (on && failure != CUPTI_SUCCESS) return;
      if (const CUptiResult result = switch_kind(kind, on); on) failure = result;
    }
  };
  switch_group(kKernelKinds, kernels_on_, kernels);
  switch_group(kCopyKinds, copies_on_, copies);
  if (failure != CUPTI_SUCCESS) {  // None stays on, and the next resume tries them all again.
    switch_group(kKernelKinds, kernels_on_, false);
    switch_group(kCopyKinds, copies_on_, false);
  }
  subscriber_.set_recording(kernels_on_);
  return failure;
}

Activity::Harvest Activity::harvest(bool forced) {
  const std::scoped_lock lock(mutex_);
  between_runs_ = false;
  const Nanos started = now();
  const Nanos offset_before = clock_offset_;
  const bool flushing = !lent_ && !stopped();
  if (flushing) {
    cupti_.flush(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    std::size_t dropped = 0;
    cupti_.dropped_records(nullptr, 0, &dropped);
    dropped_ += dropped;
    if (!clock_replaced_) measure_clock();
  }
  if (std::abs(clock_offset_ - offset_before) > kClockStep) clock_stepped_ = now();
  // In this order: a buffer that comes back in between only makes the time too cautious.
  const Nanos reported_until = stopped() ? started : buffers_.held_since(started);
  Buffers::List buffers = buffers_.take_completed();
  between_runs_ = forced && keeps_copies_on_;
  return {.buffers = std::move(buffers),
          .dropped = dropped_.exchange(0),
          .flushed = flushing ? started : 0,
          .reported_until = reported_until,
          .clock_offset = clock_offset_,
          .clock_stepped = clock_stepped_};
}

void Activity::measure_clock() {
  clock_offset_ = cupti_clock_.measure([&] {
    std::uint64_t time = 0;
    return cupti_.get_timestamp(&time) == CUPTI_SUCCESS ? static_cast<Nanos>(time) : wall_now();
  });
}

void Activity::on_request(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records) {
  if (const auto other_request = others_request_.load(); lent_ && other_request != nullptr) {
    other_request(bytes, size, max_records);
    if (*bytes == nullptr) return;
    std::memset(*bytes, 0, *size);  // As we have promised of every buffer.
    ++others_buffers_held_;
    return;
  }
  *max_records = 0;
  try {
    *bytes = buffers_.give_out().bytes.data();
    *size = Buffer::kBytes;
  } catch (const std::bad_alloc&) {  // CUPTI counts what it then drops.
    *bytes = nullptr;
    *size = 0;
  }
}

void Activity::on_complete(const OtherProfilersBuffer& buffer) {
  const auto outcome = buffers_.complete(buffer.bytes, buffer.filled, [&](const Buffer& ours) {
    if (ours.only_paused()) return;
    records_.walk({buffer.bytes, buffer.filled},
                  [&](const CUpti_Activity& record, CUpti_ActivityKind kind) {
                    if (is_programs_work(record, kind)) ++dropped_;
                  });
  });
  // No one would take the copies' records that still come.
  if (between_runs_ && !capturing_) buffers_.recycle(buffers_.take_completed());
  if (outcome == Buffers::Outcome::backlog) tracer_.wakeup().signal();
  if (outcome != Buffers::Outcome::not_ours) return;

  // Faults have no launch at which we could count them as missed.
  records_.walk({buffer.bytes, buffer.filled}, [&](const CUpti_Activity&, CUpti_ActivityKind kind) {
    if (kind == kPaging) tracer_.losses().add(Loss::other_profiler);
  });
  std::unique_lock lock(parked_mutex_);
  parked_.push_back(buffer);
  --others_buffers_held_;
  if (parking_) return;
  lock.unlock();
  deliver_parked();
}

void Activity::other_register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                      CUpti_BuffersCallbackCompleteFunc complete) {
  others_request_ = request;
  others_complete_ = complete;
}

void Activity::other_register_clock(CUpti_TimestampCallbackFunc clock) {
  const std::scoped_lock lock(mutex_);
  others_clock_ = clock;
  if (lent_) install_others_clock();
}

CUptiResult Activity::other_enable(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(mutex_);
  if (!lent_) lend();
  const CUptiResult result = switch_kind(kind, true);
  if (result == CUPTI_SUCCESS) others_kinds_.insert(kind);
  if (others_kinds_.empty()) take_back();
  return result;
}

CUptiResult Activity::other_disable(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(mutex_);
  if (others_kinds_.erase(kind) == 0) return CUPTI_SUCCESS;
  const CUptiResult result =
      kind == kPaging && unified_memory_ ? CUPTI_SUCCESS : switch_kind(kind, false);
  if (others_kinds_.empty()) take_back();
  return result;
}

CUptiResult Activity::other_flush(std::uint32_t flags) {
  deliver_parked();
  const std::scoped_lock lock(mutex_);
  return lent_ ? cupti_.flush(flags) : CUPTI_SUCCESS;
}

// A half-filled buffer would take the next owner's records, on the next owner's clock.
void Activity::collect_every_buffer() {
  for (const Nanos deadline = now() + kHandoverTimeout; now() < deadline;) {
    cupti_.flush(0);
    if (buffers_.all_back() && others_buffers_held_ <= 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void Activity::lend() {
  if (whole_graphs_)
    warn("with OTEL_GPU_GRAPHS=whole, the other profiler sees no kernel inside a graph");
  switch_kinds(false, false);
  subscriber_.set_away(true);
  collect_every_buffer();
  if (!clock_replaced_) measure_clock();
  set_parking(false);
  lent_ = true;
  install_others_clock();
}

// CUPTI has no way back to its own clock, so ours continues where that one left off.
void Activity::install_our_clock() {
  cupti_.register_clock(
      [] { return static_cast<std::uint64_t>(now() + instance_->clock_offset_); });
  clock_replaced_ = true;
}

void Activity::install_others_clock() {
  if (others_clock_ == nullptr) return;
  cupti_.register_clock(others_clock_);
  clock_replaced_ = true;
}

void Activity::take_back() {
  // Kineto discards its whole trace if it finds every buffer back before its own flush.
  set_parking(true);
  collect_every_buffer();
  lent_ = false;
  if (others_clock_ != nullptr) install_our_clock();
  switch_our_kinds();
  subscriber_.set_away(false);
}

void Activity::set_parking(bool parking) {
  const std::scoped_lock lock(parked_mutex_);
  parking_ = parking;
}

void Activity::deliver_parked() {
  std::unique_lock lock(parked_mutex_);
  const std::vector<OtherProfilersBuffer> parked = std::exchange(parked_, {});
  lock.unlock();
  const auto complete = others_complete_.load();
  if (complete == nullptr) return;
  for (const OtherProfilersBuffer& buffer : parked) {
    complete(buffer.context, buffer.stream, buffer.bytes, buffer.size, buffer.filled);
  }
}

}  // namespace otel_gpu::cuda
