#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/api.h"
#include "base/ring.h"
#include "base/wakeup.h"
#include "capture/aggregation.h"
#include "capture/flush.h"
#include "capture/source.h"
#include "model/losses.h"

namespace otel_gpu {

// Connects sources to the aggregation, on one tracer thread that starts with the first source. No
// method waits for that thread, so callers may hold the GIL.
class OTEL_GPU_API Tracer final : private EventSink {
 public:
  // Never destroyed: drivers call back during exit. A forked child gets a new, stopped one and
  // leaks its parent's, whose locks may be held by threads that it does not have.
  static Tracer& instance();

  void start(std::shared_ptr<Aggregation> aggregation);
  [[nodiscard]] bool started() const { return started_.load(); }
  void set_paused(bool paused);

  // Work launched so far is awaited for `timeout`; then stop() counts what is still running as
  // lost, and flush() leaves it for later.
  std::shared_ptr<Flush> flush(Nanos timeout);
  std::shared_ptr<Flush> stop(Nanos timeout);

  void attach(Source& source);
  void on_first_source(void (*action)()) { on_first_source_ = action; }
  // `action` runs in exit(), while the tracer thread can still ask the drivers.
  void before_exit(void (*action)()) { before_exit_ = action; }
  [[nodiscard]] bool has_sources() const { return has_sources_.load(); }
  [[nodiscard]] bool capturing() const noexcept { return capturing_.load(); }
  void span_linked(SpanId span, std::vector<Link> links);
  void span_ended(SpanId span) noexcept;
  // False if it was lost.
  bool note_range(const ranges::Note& note) noexcept;

  Losses& losses() noexcept { return losses_; }
  Wakeup& wakeup() noexcept { return wakeup_; }

 private:
  struct SpanEnd {
    SpanId span;
    Nanos time;
  };
  using SpanEnds = Ring<SpanEnd, 1 << 14>;
  static constexpr std::size_t kRangeNotes = 1 << 13;
  using RangeNotes = Ring<ranges::Note, kRangeNotes>;

  Tracer() = default;

  Names& names() override { return names_; }
  Allocations& allocations() override { return round_aggregation_->allocations(); }
  void add(const Event& event, const Launch& launch) override;
  void collective_pending(const Device* device, Nanos since) override {
    round_aggregation_->collective_pending(device, since);
  }
  void set_status(std::string_view feature, std::string_view status) override {
    round_aggregation_->set_status(feature, status);
  }

  std::shared_ptr<Flush> request(Nanos timeout, bool last);
  void apply_capturing();
  void read_ranges();
  void start_polling();
  [[noreturn]] void poll_forever();
  Nanos run_round();

  Losses losses_;
  Wakeup wakeup_;
  // Made with the first source.
  std::unique_ptr<SpanEnds> span_ends_;
  std::unique_ptr<RangeNotes> range_notes_;
  std::atomic<void (*)()> on_first_source_{nullptr};
  std::atomic<void (*)()> before_exit_{nullptr};
  std::atomic<bool> started_{false};
  std::atomic<bool> has_sources_{false};
  std::atomic<bool> capturing_{false};

  std::mutex mutex_;
  std::shared_ptr<Aggregation> aggregation_;
  std::vector<Source*> sources_;
  std::vector<std::shared_ptr<Flush>> flushes_;
  std::vector<std::pair<SpanId, std::vector<Link>>> links_;
  bool paused_ = false;

  // The tracer thread's own.
  std::timed_mutex round_mutex_;
  Names names_;
  std::shared_ptr<Aggregation> round_aggregation_;
  RangeId last_range_ = 0;
};

}  // namespace otel_gpu
