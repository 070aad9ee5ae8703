#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "aggregate/clock.h"
#include "aggregate/fault_bursts.h"
#include "aggregate/hardware_counters.h"
#include "aggregate/metrics.h"
#include "aggregate/open_work.h"
#include "aggregate/patterns.h"
#include "base/api.h"
#include "capture/aggregation.h"
#include "model/allocations.h"
#include "model/losses.h"

namespace otel_gpu {

class WorkSink {
 public:
  virtual ~WorkSink() = default;
  virtual void write(const WorkReport& work) = 0;
  virtual void write(const RangeReport& range) = 0;
};

// What only a recording holds.
struct Distributions {
  std::vector<KernelDurations> kernels;  // Since they were last taken.
  std::vector<Pattern> patterns;
};

struct EndedStep {
  std::int64_t number = -1;  // Until one has ended.
  Nanos duration = 0;        // On the host.
};

struct LaunchedEvent {
  Event event;
  Launch launch;
};

struct AggregatorOptions {
  Limits limits{};
  KernelPatterns kernels{};
  bool keep_distributions = false;
};

// Counts one run, and decides which of its operations get spans. It knows only what it is given, so
// the run may be a live one or a trace that was recorded earlier.
//
// One thread feeds it, in rounds: begin_round(), then the notes of ranges before the events inside
// them, then end_round(). Any thread may read the metrics, under a lock that is never held across a
// vendor's call.
class OTEL_GPU_API Aggregator final : public Aggregation {
 public:
  // `counters` may be null.
  Aggregator(const AggregatorOptions& options, Clock clock, std::shared_ptr<WorkSink> sink,
             Losses& losses, std::unique_ptr<HardwareCounters> counters = nullptr);

  void begin_round() override { open_work_.advance(clock_.monotonic()); }
  void add(const Event& event, const Launch& launch) override;
  // The same as adding each in turn, without the copies.
  void add(std::span<const LaunchedEvent> events);
  void add(const ranges::Note& note) override { ranges_.add(note); }
  Allocations& allocations() override { return allocations_; }
  void span_linked(SpanId span, std::vector<Link> links) override {
    open_work_.span_linked(span, std::move(links));
  }
  void span_ended(SpanId span, Nanos time) override { open_work_.span_ended(span, time); }
  void collective_pending(const Device* device, Nanos since) override;
  void set_status(std::string_view feature, std::string_view status) override;
  void end_ranges(Nanos time) override;
  void end_round(Nanos reported_until, bool close_all) override;
  void release_kernel_names() override;

  void set_capturing(bool capturing) override;

  MetricsSnapshot snapshot(const MetricsReader& reader);
  std::vector<const Device*> devices();
  Distributions take_distributions();
  // Of those that have a span.
  EndedStep latest_step();

 private:
  void count_batch();
  void count(std::span<const LaunchedEvent> events);
  void count_operation(const Event& event, const Launch& launch);
  [[nodiscard]] const Device* only_device_if_none(const Device* device) const;

  const Clock clock_;
  const Nanos start_ = clock_.monotonic();
  std::shared_ptr<WorkSink> sink_;
  Losses& losses_;
  Budget budget_;
  Steps steps_;
  OpenRanges ranges_{budget_, steps_, losses_};
  OpenWork open_work_;
  Allocations allocations_;
  FaultBursts bursts_;
  const std::unique_ptr<HardwareCounters> counters_;
  std::map<const Device*, Nanos> pending_;
  std::vector<LaunchedEvent> batch_;  // So that single events share a lock and a clock reading.

  std::mutex mutex_;
  Metrics metrics_;
  std::optional<Patterns> patterns_;
  std::map<std::string_view, std::string_view> statuses_;
  Nanos capture_time_ = 0;
  Nanos capturing_since_ = 0;
  EndedStep latest_step_;
};

}  // namespace otel_gpu
