#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "aggregate/busy_time.h"
#include "aggregate/histograms.h"
#include "model/event.h"

namespace otel_gpu {

struct CopyPattern {
  ExponentialHistogram durations;
  ExponentialHistogram sizes{.unit = 1};
};

// How one device was used since the start. A report's findings rest on it.
struct Pattern {
  const Device* device = nullptr;
  ExponentialHistogram gaps;         // With nothing on the device, between two operations.
  ExponentialHistogram queue_times;  // Of kernels, from launch to start.
  std::map<std::pair<Direction, std::optional<bool>>, CopyPattern> copies;  // And if pageable.
  Nanos communication_time = 0;  // With at least one collective on the device.
  Nanos exposed_time = 0;        // The part of it with no kernel beside it.
};

// Sees every operation, sampled or not. Only recordings hold its results.
class Patterns {
 public:
  void add(const Event& event, Nanos launched);
  // Capture was off until `time`, so the gap around it says nothing.
  void resumed(Nanos time);
  void forget_before(Nanos horizon);
  std::vector<Pattern> read();

 private:
  struct Gaps {
    void count_before(Nanos horizon, ExponentialHistogram& lengths);

    BusyTime busy;
    std::optional<Nanos> last_end;
    std::deque<Nanos> resumes;
  };
  struct PerDevice {
    Pattern pattern;
    Gaps gaps;
    BusyTime computing;
    BusyTime communicating;
    BusyTime either;
  };

  PerDevice& of(const Device* device);

  std::vector<PerDevice> devices_;
  std::deque<Nanos> resumes_;  // The recent ones, for a device that is yet to be reported.
};

}  // namespace otel_gpu
