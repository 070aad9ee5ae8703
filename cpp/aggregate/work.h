#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "aggregate/budget.h"
#include "aggregate/busy_time.h"
#include "aggregate/label_map.h"
#include "aggregate/steps.h"
#include "aggregate/totals.h"
#include "model/counter_readings.h"
#include "model/event.h"
#include "model/parent.h"
#include "model/trace_states.h"

namespace otel_gpu {

struct Operation {
  Event event;
  Nanos launched = 0;  // Zero if unknown.
  SiteId site = 0;
  counters::Readings counters{};
};

struct Group {
  const Label* label = nullptr;  // Null for a mix of names.
  Totals totals;
  SiteId site = 0;  // If they all have the same.
};

// Where a gpu.work span goes.
enum class Placement : std::uint8_t {
  child,         // Under the span that launched it.
  continuation,  // At the root of a trace of its own, linked to that span, whose trace is full.
  unattributed,  // At the root of a trace of its own, linked to any span that had ended.
  none,          // Operations with no device go straight under the span that launched them.
};

// A closed gpu.work span and its children.
struct WorkReport {
  const Device* device = nullptr;
  Placement placement = Placement::child;
  Parent parent;
  TraceId trace;
  TraceState trace_state;  // The parent's, in the parent's trace.
  SpanId span = 0;
  bool undecided = false;   // The sampler has yet to see this trace.
  std::vector<Link> links;  // The parent's.
  Totals totals;
  Nanos busy_time = 0;
  Nanos sync_time = 0;
  std::optional<Nanos> exposed_time;  // In collectives, with no kernel running beside them.
  std::uint64_t bytes_copied = 0;
  std::optional<Split> split;  // A step's.
  counters::Readings counters;
  std::vector<Group> top_kernels;
  std::vector<Group> top_sites;
  std::vector<Operation> operations;
  std::vector<Group> roll_ups;
};

// The operations that one application span launched on one device, while more may come.
class Work {
 public:
  Work(const Parent& parent, const Device* device, Budget& budget, Nanos opened, bool undecided);

  // One that is not `shown` counts in the totals, and in a roll-up without its name.
  void add(const Event& event, const Launch& launch, bool shown, Budget& budget);
  void set_links(const std::vector<Link>& links) { report_.links = links; }
  void set_split(const Split& split) { report_.split = split; }
  // `computing` holds the times of every kernel on the device, whoever launched it.
  void settle_before(Nanos horizon, BusyTime& computing);
  WorkReport close(Budget& budget, BusyTime& computing) &&;

  [[nodiscard]] Nanos communicating_until() const { return communicating_until_; }
  [[nodiscard]] const WorkReport& report() const { return report_; }
  [[nodiscard]] Nanos opened() const { return opened_; }

 private:
  struct ByName {
    Totals all;
    Totals rolled_up;
    SiteId site = 0;
    bool shown = true;
  };

  // Rolls the others up.
  void keep_first(std::vector<Operation>& operations, std::size_t count);
  void add_roll_ups(std::size_t room);

  WorkReport report_;
  Nanos opened_;
  std::shared_ptr<Allowance> allowance_;
  BusyTime busy_;
  BusyTime communicating_;
  Nanos communicating_until_ = 0;
  LabelMap<ByName> by_name_;
  SerialMap<Group> by_site_;
  // Of those beyond the budget.
  std::vector<Operation> collectives_;
  std::vector<Operation> slowest_;
};

}  // namespace otel_gpu
