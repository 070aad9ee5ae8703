#pragma once

#include <map>
#include <string>
#include <vector>

#include "aggregate/work.h"
#include "counters/sampling_thread.h"
#include "counters/stalls.h"
#include "counters/timeline.h"
#include "model/names.h"

namespace otel_gpu::counters {

// Joins one device's samples to what ran on it.
class DeviceMeasurements {
 public:
  explicit DeviceMeasurements(const Device* device) : device_(device) {}

  void add(const Event& event, SpanId work);
  // Every operation launched before `reported_until` has been added.
  void settle(SamplingThread::Results results, Nanos reported_until);
  // For when operations were lost: anything up to now may have run beside one of them.
  void discard_samples_so_far() { timeline_.forget_before(now()); }

  [[nodiscard]] Nanos settled_until() const { return settled_until_; }
  void annotate(WorkReport& work);
  void report(Snapshot& snapshot) const;

 private:
  struct Run {
    Nanos start;
    Nanos end;
    std::string kernel;
  };
  struct Kernel {
    Means means;
    Nanos measured = 0;
  };

  void add_samples(SamplingThread::Results& results);
  void add_to_kernel(const Run& run);

  const Device* device_;
  Timeline timeline_;
  std::vector<Run> unsettled_;  // Kernels, until all that may overlap them is known.
  Nanos settled_until_ = 0;
  std::map<Nanos, Means> recent_;  // By the second.
  std::map<std::string, Kernel> kernels_;
  std::map<std::string, Stalls> stalls_;
  Names names_;  // Of the sampled symbols.
};

}  // namespace otel_gpu::counters
