#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "counters/hardware.h"
#include "sources/xpu/counters/abi.h"
#include "sources/xpu/level_zero.h"

namespace otel_gpu::xpu {

// A card is one device to us, and the counters of one tile do not speak for the other.
inline counters::Refusal several_tiles() {
  return {counters::Status::unavailable, "this process sees several tiles of one card",
          "give it one, with ZE_AFFINITY_MASK"};
}

// Metrics that the device samples together. A report has a value for each.
struct MetricGroup {
  ze::Handle handle = nullptr;
  std::string name;
  zet::TimerProperties timer;
  std::vector<zet::MetricProperties> metrics;
  std::map<std::string, std::size_t, std::less<>> places;
};

// A device's stream of reports, of one group at a time. Failures are thrown as counters::Refusal.
class Streamer {
 public:
  using Report = std::vector<double>;

  Streamer(const LevelZero& level_zero, ze::Handle driver, ze::Handle device);

  [[nodiscard]] const std::vector<MetricGroup>& groups() const { return groups_; }
  void open(const MetricGroup& group, Nanos period);
  // Appends what is new. Returns whether the device has dropped any.
  bool read(std::vector<Report>& reports);
  // The clock of the reports, in its ticks.
  [[nodiscard]] std::uint64_t ticks() const;
  void close() noexcept;

 private:
  void describe(ze::Handle group);

  ze::Handle device_;
  ze::Handle context_ = nullptr;
  ze::Handle streamer_ = nullptr;
  const MetricGroup* active_ = nullptr;
  std::vector<MetricGroup> groups_;
  std::vector<std::uint8_t> bytes_;

  zet::List* get_groups_{};
  zet::List* get_metrics_{};
  zet::GetGroupProperties* get_group_properties_{};
  zet::GetMetricProperties* get_metric_properties_{};
  zet::Activate* activate_{};
  zet::OpenStreamer* open_{};
  zet::CloseStreamer* close_{};
  zet::ReadStreamer* read_{};
  zet::Calculate* calculate_{};
  zet::GetTimestamps* get_timestamps_{};
};

}  // namespace otel_gpu::xpu
