#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "aggregate/budget.h"
#include "aggregate/kernel_filter.h"
#include "aggregate/open_ranges.h"
#include "aggregate/steps.h"
#include "aggregate/work.h"

namespace otel_gpu {

// Finds each operation's gpu.work span, and decides when those close.
class OpenWork {
 public:
  OpenWork(Budget& budget, Steps& steps, KernelPatterns kernels)
      : budget_(budget), steps_(steps), filter_(std::move(kernels)) {}

  void advance(Nanos time);

  // Returns the gpu.work that took the operation, or null if its trace is not sampled.
  const WorkReport* add(const Event& event, const Launch& launch, const Range* range);
  // Makes sure that a step has a gpu.work, and lets that close.
  void finish_step(const Parent& step, const Device* device, const Split& split);
  void span_linked(SpanId span, std::vector<Link> links);
  void span_ended(SpanId span, Nanos time) { ended_.emplace(span, time); }

  // Every operation launched before `reported_until` has been added.
  std::vector<WorkReport> close_finished(Nanos reported_until, Nanos horizon);
  std::vector<WorkReport> close_all();

 private:
  struct Key {
    TraceId trace;
    SpanId span = 0;
    Nanos window_end = 0;  // Unattributed work is grouped by launch time, and by its link.
    const Device* device = nullptr;
    bool operator==(const Key&) const = default;
  };
  struct HashKey {
    std::size_t operator()(const Key& key) const noexcept {
      return key.span ^ static_cast<std::size_t>(key.window_end) ^ key.device->index;
    }
  };
  struct Entry {
    Key key;
    Work work;
    bool over = false;  // Its span has ended, and all that it launched is reported.
  };

  Key unattributed_key(const Parent& parent, const Device* device, Nanos launched);
  Entry& entry_for(const Key& key, const Parent& parent, bool undecided);
  void copy_links(Entry& entry) const;
  [[nodiscard]] bool finished(const Entry& entry, Nanos reported_until) const;
  [[nodiscard]] bool is_over(const Key& key, Nanos reported_until) const;
  template <class Predicate>
  std::vector<WorkReport> close_if(Predicate should_close);

  BusyTime& computing_on(const Device* device);

  Budget& budget_;
  Steps& steps_;
  KernelFilter filter_;
  std::vector<std::pair<const Device*, BusyTime>> computing_;
  Nanos time_ = 0;
  std::list<Entry> entries_;  // The oldest first, which is the order that they draw on a budget.
  std::unordered_map<Key, Entry*, HashKey> by_key_;
  Entry* last_ = nullptr;
  std::map<Nanos, std::size_t> linked_works_;  // How many each window has opened, by its end.
  std::unordered_map<SpanId, Nanos> ended_;
  std::unordered_map<SpanId, std::vector<Link>> links_;
};

}  // namespace otel_gpu
