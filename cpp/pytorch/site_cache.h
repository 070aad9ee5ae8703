#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "model/sites.h"

namespace otel_gpu::pytorch {

// Sites by a hash of their parts. It is flat, since each lookup comes with a cold CPU cache.
class SiteCache {
 public:
  template <class Intern>
  SiteId get(std::uint64_t hash, Intern intern) {
    const std::uint64_t key = hash | kUsed;
    if (Slot& known = slot_for(key); known.key == key) {
      if (!keep_site(known.site)) known.site = intern();
      return known.site;
    }
    const SiteId site = intern();
    if (2 * ++size_ > slots_.size()) grow();
    slot_for(key) = {.key = key, .site = site};
    return site;
  }

 private:
  static constexpr std::uint64_t kUsed = std::uint64_t{1} << 63U;
  static constexpr std::size_t kMaxSlots = 1 << 18;

  struct Slot {
    std::uint64_t key = 0;
    SiteId site = 0;
  };

  Slot& slot_for(std::uint64_t key) {
    for (std::uint64_t at = key;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.key == key || slot.key == 0) return slot;
    }
  }

  // At its largest it starts afresh.
  void grow() {
    const bool largest = slots_.size() == kMaxSlots;
    const auto old = std::exchange(slots_, std::vector<Slot>(slots_.size() * (largest ? 1 : 2)));
    if (largest) size_ = 1;
    for (const Slot& slot : old) {
      if (slot.key != 0 && !largest) slot_for(slot.key) = slot;
    }
  }

  std::vector<Slot> slots_{256};
  std::size_t size_ = 0;
};

}  // namespace otel_gpu::pytorch
