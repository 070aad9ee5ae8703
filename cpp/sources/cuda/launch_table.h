#pragma once

#include <cstdint>

#include "base/serial_map.h"
#include "sources/cuda/calls.h"

namespace otel_gpu::cuda {

// Joins CUPTI's late records to their launches by correlation id. For the tracer thread only.
class LaunchTable {
 public:
  void add(const LaunchNote& note) { entries_[note.correlation] = {.note = note}; }

  // An unknown id gives an unattributed launch with no time.
  LaunchNote match(std::uint32_t correlation) {
    Entry* entry = entries_.find(correlation);
    if (entry == nullptr) return {};
    const LaunchNote note = entry->note;
    entry->matched = true;
    entry->seen = time_;
    // A graph replay, or a copy that the driver splits, gives several records with one id.
    if (launches_one_kernel(note.call)) entries_.take(correlation);
    return note;
  }

  // As match(), but it stays for its own record.
  [[nodiscard]] Launch peek(std::uint32_t correlation) {
    const Entry* entry = entries_.find(correlation);
    return entry != nullptr && !entry->note.paused ? entry->note.launch : Launch{};
  }

  // `unwanted(note, seen)` may change both. Returns how many it erased.
  template <class Predicate>
  std::size_t erase_unmatched(Predicate unwanted) {
    return entries_.erase_if(
        [&](Entry& entry) { return !entry.matched && unwanted(entry.note, entry.seen); });
  }

  // By age, since no one can know how many records a launch gives: one captured into a graph gives
  // none. An unmatched launch is kept longer, as its call may still be blocked in the driver.
  void expire(Nanos reported_until) {
    time_ = now();
    if (time_ < next_sweep_) return;
    next_sweep_ = time_ + kKeepMatched;
    const bool crowded = entries_.size() > kCrowded;
    entries_.erase_if([&](const Entry& entry) {
      // A kernel that never ends holds `reported_until` back for good.
      if (crowded && entry.matched && entry.seen < time_ - kKeepMatched) return true;
      const Nanos keep = entry.matched || crowded ? kKeepMatched : kKeepUnmatched;
      return entry.note.launch.time < reported_until - keep;
    });
    if (entries_.size() > kCrowded) {
      entries_.erase_if(
          [&](const Entry& entry) { return entry.note.launch.time < time_ - kKeepUnmatched; });
    }
    if (crowded && entries_.size() <= kCrowded) entries_.shrink();
  }

 private:
  static constexpr Nanos kKeepMatched = kSecond;
  static constexpr Nanos kKeepUnmatched = 60 * kSecond;
  static constexpr std::size_t kCrowded = 1 << 20;

  struct Entry {
    LaunchNote note;
    Nanos seen =
        0;  // When its latest record came, or else when its call was known to have returned.
    bool matched = false;
  };

  SerialMap<Entry> entries_;
  Nanos time_ = now();
  Nanos next_sweep_ = 0;
};

}  // namespace otel_gpu::cuda
