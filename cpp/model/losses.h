#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "model/event.h"
#include "model/schema.h"

namespace otel_gpu {

// What was dropped, by reason. Any thread may add to it, a launching one too.
class Losses {
 public:
  void add(Loss reason, std::uint64_t count = 1) noexcept {
    counts_[index_of(reason)].fetch_add(count, std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t count(Loss reason) const noexcept {
    return counts_[index_of(reason)].load(std::memory_order_relaxed);
  }
  void reset() noexcept {
    for (auto& count : counts_) count.store(0, std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<std::uint64_t>, kLossReasons.size()> counts_{};
};

}  // namespace otel_gpu
