#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "model/event.h"

namespace otel_gpu {

enum class Loss : std::uint8_t {
  buffer_full,
  invalid_time,
  unfinished,
  other_profiler,
  parent_lost,
  queue_full,
  export_failed,
  rejected,
  sample_lost,
  unrecorded,
};
inline constexpr auto kLossReasons = std::to_array<std::string_view>(
    {"buffer_full", "invalid_time", "unfinished", "other_profiler", "parent_lost", "queue_full",
     "export_failed", "rejected", "sample_lost", "unrecorded"});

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
