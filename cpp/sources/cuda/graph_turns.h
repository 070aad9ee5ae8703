#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <utility>

namespace otel_gpu::cuda {

// CUPTI (13.0 to 13.5 at least) deadlocks with the driver when threads instantiate or launch graphs
// at the same time, and one of those has a conditional node. So once a program has made such a
// node, its threads take turns at these calls on each device.
class GraphTurns {
 public:
  void condition_created() noexcept { needed_ = true; }
  [[nodiscard]] bool needed() const noexcept { return needed_.load(std::memory_order_relaxed); }

  void enter(std::uint32_t device) noexcept {
    std::timed_mutex& turn = turns_[device % turns_.size()];
    if (held_ == nullptr && turn.try_lock_until(std::chrono::system_clock::now() + kTimeout))
      held_ = &turn;
  }

  static void leave() noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->unlock();
  }

 private:
  // A launch can block on work that waits for another thread's launch, which must then go ahead.
  static constexpr std::chrono::seconds kTimeout{2};

  static inline thread_local std::timed_mutex* held_ = nullptr;
  std::atomic<bool> needed_{false};
  std::array<std::timed_mutex, 64> turns_;
};

}  // namespace otel_gpu::cuda
