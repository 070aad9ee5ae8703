#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/serial_map.h"
#include "sources/rocm/notes.h"

namespace otel_gpu::rocm {

// The operations that are launched and have not ended. Unlike CUPTI, the SDK tells of each one both
// times, so this is exact, but for an end that is lost. For the tracer thread only.
class InFlight {
 public:
  struct Entry {
    Launched launched{};
    std::shared_ptr<const nccl::Description> description{};
    Nanos doubted_since = 0;

    [[nodiscard]] Nanos doubted_for(Nanos time) const {
      return doubted_since != 0 ? time - doubted_since : 0;
    }
  };

  void add(const Launched& launched) { entries_[launched.ticket].launched = launched; }

  void describe(const Described& described) {
    if (Entry* entry = entries_.find(described.ticket))
      entry->description = std::make_shared<nccl::Description>(described.description);
  }

  // Nothing if it was written off.
  std::optional<Entry> take(Ticket ticket) {
    if (ticket == kLaunchLost) return Entry{};
    std::optional entry = entries_.take(ticket);
    if (entry && ticket < kCopyTicket) {
      Ticket& latest = latest_ended_[entry->launched.queue];
      latest = std::max(latest, ticket);
    }
    return entry;
  }

  // Visits those whose end is still expected, and returns how many it has written off. The ends of
  // launches before `ends_lost_at` may have been lost.
  template <class Visit>
  std::size_t review(Nanos time, Nanos ends_lost_at, Visit awaited) {
    const Nanos keep = entries_.size() > kCrowded ? kGrace : kKeepDoubted;
    for (Entry& entry : entries_.values()) {
      if (entry.doubted_since == 0 && is_doubtful(entry.launched, time, ends_lost_at))
        entry.doubted_since = time;
      if (entry.doubted_for(time) < kGrace) awaited(entry);
    }
    return entries_.erase_if([&](const Entry& entry) { return entry.doubted_for(time) > keep; });
  }

  std::size_t write_off_all() { return std::exchange(entries_, {}).size(); }

 private:
  static constexpr Nanos kGrace = kSecond;  // Ends are told in no fixed order.
  static constexpr Nanos kKeepDoubted = 60 * kSecond;
  static constexpr std::size_t kCrowded = 1 << 18;

  // A queue runs its kernels in order, so one that a later one has passed is over. Copies have no
  // such order.
  bool is_doubtful(const Launched& launched, Nanos time, Nanos ends_lost_at) {
    if (launched.launch.time <= ends_lost_at) return true;
    return launched.ticket < kCopyTicket ? launched.ticket < latest_ended_[launched.queue]
                                         : launched.launch.time < time - kKeepDoubted;
  }

  SerialMap<Entry> entries_;
  SerialMap<Ticket> latest_ended_;
};

}  // namespace otel_gpu::rocm
