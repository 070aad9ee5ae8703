#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "pytorch/places.h"

namespace otel_gpu::pytorch {

// Where the latest autograd nodes were made. Each thread numbers its own.
class ForwardPlaces {
 public:
  void set(std::uint64_t thread, std::int64_t node, const Place* place) noexcept {
    const std::uint64_t key = key_of(thread, node);
    Slot& slot = slots_[key % slots_.size()];
    if (slot.key.exchange(kBeingWritten, std::memory_order_acquire) == kBeingWritten) return;
    slot.place.store(place, std::memory_order_release);
    slot.key.store(key, std::memory_order_release);
  }

  // Null if another node has taken its slot.
  [[nodiscard]] const Place* get(std::uint64_t thread, std::int64_t node) const noexcept {
    const std::uint64_t key = key_of(thread, node);
    const Slot& slot = slots_[key % slots_.size()];
    if (slot.key != key) return nullptr;
    const Place* place = slot.place;
    return slot.key == key ? place : nullptr;
  }

 private:
  static constexpr std::uint64_t kBeingWritten = ~std::uint64_t{0};

  struct Slot {
    std::atomic<std::uint64_t> key{0};
    std::atomic<const Place*> place{nullptr};
  };

  // A thread's nodes lie side by side, far from any other's.
  static std::uint64_t key_of(std::uint64_t thread, std::int64_t node) noexcept {
    return thread * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(node);
  }

  std::array<Slot, 1 << 17> slots_{};
};

}  // namespace otel_gpu::pytorch
