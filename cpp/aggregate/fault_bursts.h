#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "model/event.h"
#include "model/parent.h"

namespace otel_gpu {

// Faults and migrations come by the million, and with no launch. This coalesces them into bursts,
// and gives each burst the parent of the work that it overlaps, if there is just one.
class FaultBursts {
 public:
  void add_fault(const Event& event);

  void add_work(const Event& event, const Parent& parent) {
    if (!stretches_.empty() && stretches_.back().absorb(event, parent)) return;
    if (stretches_.size() == kMaxStretches) forget_oldest();
    stretches_.push_back(
        {.device = event.device, .parent = parent, .start = event.start, .end = event.end});
  }

  // Hands over the bursts that no unreported work can overlap any more.
  void settle(Nanos reported_until, const std::function<void(const Event&, const Parent&)>& take);
  void forget_before(Nanos horizon);

 private:
  static constexpr std::size_t kMaxStretches = 1 << 16;

  // Consecutive operations of one parent.
  struct Stretch {
    const Device* device;
    Parent parent;
    Nanos start;
    Nanos end;

    bool absorb(const Event& event, const Parent& other) {
      if (event.device != device || other != parent || event.start < start) return false;
      end = std::max(end, event.end);
      return true;
    }
  };

  void forget_oldest();
  [[nodiscard]] Parent parent_of(const Event& burst) const;

  std::vector<Event> bursts_;
  std::deque<Stretch> stretches_;
  Nanos known_since_ = 0;  // Work that ended before this is forgotten.
};

}  // namespace otel_gpu
