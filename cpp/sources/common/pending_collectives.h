#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "base/clock.h"

namespace otel_gpu {

// Finds, for each device, a collective that has had its turn and is not finished. One that is only
// queued behind earlier work does not count, so a busy job never looks stuck.
class PendingCollectives {
 public:
  // In each poll: every unfinished operation, and then conclude().
  void add_unfinished(std::uint32_t device, Nanos launched, bool collective) {
    Head& head = heads_.try_emplace(device, Head{.launched = launched}).first->second;
    if (launched < head.launched) head = {.launched = launched};
    if (launched != head.launched) return;
    ++head.unfinished;  // A graph's nodes share one launch, and any of them finishing is progress.
    head.collective = head.collective || collective;
  }

  // Calls `report(device, since)`.
  template <class Report>
  void conclude(Nanos time, Report report) {
    for (auto& [device, head] : heads_) {
      const auto before = previous_.find(device);
      const bool same = before != previous_.end() && before->second.launched == head.launched &&
                        before->second.unfinished == head.unfinished;
      head.since = same ? before->second.since : time;
      if (head.collective) report(device, head.since);
    }
    previous_ = std::exchange(heads_, {});
  }

 private:
  // The earliest launch with anything unfinished.
  struct Head {
    Nanos launched = 0;
    Nanos since = 0;
    std::size_t unfinished = 0;
    bool collective = false;
  };

  std::map<std::uint32_t, Head> heads_;
  std::map<std::uint32_t, Head> previous_;
};

}  // namespace otel_gpu
