#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "counters/hardware.h"
#include "model/counter_readings.h"

namespace otel_gpu::counters {

// One kernel's stall samples, over all its launches.
class Stalls {
 public:
  void add(const StallSamples& samples);
  [[nodiscard]] std::uint64_t total() const { return total_; }

  // Each category's share of the samples, once there are enough of them.
  void read(Readings& readings) const;
  void report(const Device* device, std::string_view kernel, Snapshot& snapshot) const;

 private:
  using Line = std::tuple<std::string, std::uint32_t, Stall>;

  std::uint64_t total_ = 0;
  std::array<std::uint64_t, kStalls.size()> categories_{};
  std::map<std::string, std::uint64_t> reasons_;
  std::map<Line, std::uint64_t> lines_;
};

}  // namespace otel_gpu::counters
