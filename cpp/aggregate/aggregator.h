#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "aggregate/fault_bursts.h"
#include "aggregate/metrics.h"
#include "aggregate/open_work.h"
#include "aggregate/patterns.h"
#include "base/api.h"
#include "capture/aggregation.h"
#include "counters/measurements.h"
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

// Counts one run, from instrument() to uninstrument(). The tracer thread feeds it; any
// thread may read the metrics, under a lock that is never held across a vendor's call.
class OTEL_GPU_API Aggregator final : public Aggregation {
 public:
  Aggregator(Limits limits, bool keep_kernel_durations, std::shared_ptr<WorkSink> sink,
             Losses& losses);

  void begin_round(Nanos time) override { open_work_.advance(time); }
  void add(const Event& event, const Launch& launch) override;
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

 private:
  void count_batch();
  [[nodiscard]] const Device* only_device_if_none(const Device* device) const;

  const Nanos start_ = now();
  std::shared_ptr<WorkSink> sink_;
  Losses& losses_;
  Budget budget_;
  Steps steps_;
  OpenRanges ranges_{budget_, steps_};
  OpenWork open_work_{budget_, steps_};
  Allocations allocations_;
  FaultBursts bursts_;
  counters::Measurements counters_{losses_};
  std::map<const Device*, Nanos> pending_;
  std::vector<std::pair<Event, Launch>> batch_;

  std::mutex mutex_;
  Metrics metrics_;
  std::optional<Patterns> patterns_;
  std::map<std::string_view, std::string_view> statuses_;
  Nanos capture_time_ = 0;
  Nanos capturing_since_ = 0;
};

}  // namespace otel_gpu
