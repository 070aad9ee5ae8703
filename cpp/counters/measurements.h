#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "aggregate/work.h"
#include "base/api.h"
#include "model/counter_readings.h"
#include "model/losses.h"

namespace otel_gpu::counters {

// The aggregator's part for counters and stalls. A device is sampled from its first operation on,
// so a process leaves alone the devices that it does not use.
class Measurements {
 public:
  explicit Measurements(Losses& losses);
  OTEL_GPU_API ~Measurements();
  Measurements(const Measurements&) = delete;
  Measurements& operator=(const Measurements&) = delete;

  void add(const Event& event, const WorkReport* work) {
    if (asked_for_ && event.on_device()) add_operation(event, work != nullptr ? work->span : 0);
  }

  // Takes the work that has closed, and returns what is ready with its readings. Work waits until
  // its samples are in and all that ran beside it is known, unless `all` is wanted now.
  std::vector<WorkReport> measure(std::vector<WorkReport> closed, Nanos reported_until, bool all);

  // Any thread.
  void set_capturing(bool capturing);
  Snapshot snapshot();

 private:
  struct Sampled;
  struct Waiting {
    WorkReport work;
    Nanos deadline;
  };

  void add_operation(const Event& event, SpanId work);
  Sampled* find(const Device* device);
  void settle(Nanos reported_until);

  const bool asked_for_;
  Losses& losses_;
  std::uint64_t operations_lost_ = 0;
  std::list<Waiting> waiting_;

  std::mutex mutex_;  // Over what a snapshot reads.
  bool capturing_ = false;
  std::vector<std::unique_ptr<Sampled>> devices_;
};

}  // namespace otel_gpu::counters
