#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/busy_time.h"
#include "aggregate/histograms.h"
#include "aggregate/label_map.h"
#include "aggregate/named_tallies.h"
#include "aggregate/work.h"
#include "model/event.h"
#include "model/losses.h"

namespace otel_gpu {

// Of one kind of collective, fault, migration, allocation or host call.
struct KindTotals {
  Histogram histogram;  // A collective's durations, or a migration's sizes.
  std::uint64_t count = 0;
  Tally tally;
};

// One device's totals since the start.
struct DeviceTotals {
  const Device* device = nullptr;
  Nanos busy_time = 0;
  std::array<Histogram, kOperationTypes.size()> durations{};
  std::array<Tally, kDirections.size()> transfers{};
  NamedTallies::Totals kernels;
  NamedTallies::Totals spans;
  std::optional<std::uint64_t> memory_in_use;
  LabelMap<KindTotals> kinds;
  // When the oldest unfinished collective got its turn, or zero. Empty until there has been one.
  std::optional<Nanos> collective_pending_since;
};

struct MetricsSnapshot {
  Nanos capture_time = 0;
  std::array<std::uint64_t, kLossReasons.size()> losses{};
  std::vector<DeviceTotals> devices;
  std::map<std::string_view, std::string_view> statuses;  // By feature.
  counters::Snapshot counters{};
};

struct KernelDurations {
  const Device* device = nullptr;
  std::string name;
  ExponentialHistogram histogram;
};

// Counts every operation, sampled or not.
class Metrics {
 public:
  explicit Metrics(bool keep_kernel_durations) : keep_kernel_durations_(keep_kernel_durations) {}

  void add(const Event& event, const WorkReport* work, SpanNameId span_name);
  void forget_before(Nanos horizon);
  void set_pending_collectives(const std::map<const Device*, Nanos>& since);
  void set_memory_in_use(const std::map<const Device*, std::uint64_t>& bytes);
  [[nodiscard]] std::vector<const Device*> devices() const;

  // Operations are counted by their names' numbers, which do not last. A span's name is looked up
  // in each round, which also keeps it in use. A kernel's is copied before Names forgets it.
  void look_up_span_names();
  void copy_kernel_names();

  std::vector<DeviceTotals> totals(const MetricsReader& reader, Nanos wall_time);
  // Since the last call, and for every name.
  std::vector<KernelDurations> take_kernel_durations();

 private:
  struct SpanTally {
    SpanNameId name = 0;
    Tally tally;
  };
  struct PerDevice {
    DeviceTotals totals;
    BusyTime busy;
    LabelMap<Tally> recent_kernels;
    SerialMap<SpanTally> recent_spans;
    NamedTallies kernels;
    NamedTallies spans;
    LabelMap<ExponentialHistogram> kernel_durations;
  };

  void copy_names_of_tallies();
  void copy_names_of_durations();
  PerDevice& of(const Device* device);

  bool keep_kernel_durations_;
  std::vector<PerDevice> devices_;
  std::vector<KernelDurations> named_durations_;
};

}  // namespace otel_gpu
