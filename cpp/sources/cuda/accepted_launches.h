#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace otel_gpu::cuda {

// The latest launches that CUPTI owes a record for: the driver accepted them, not into a graph, and
// our records were on from the call's start to its end. A launch is noted before any of that is
// known, and one store here costs less than a second note.
class AcceptedLaunches {
 public:
  // Before records are switched off, and after they are switched on. One thread at a time.
  void set_recording(bool recording) noexcept { period_ = recording ? ++periods_ : 0; }

  // These three are for the launching thread.
  void call_started() const noexcept { period_at_start_ = period_.load(std::memory_order_relaxed); }
  static void captured_into_graph() noexcept { period_at_start_ = 0; }
  void call_succeeded(std::uint32_t correlation) noexcept {
    if (period_at_start_ != 0 && period_at_start_ == period_)
      ids_[correlation % ids_.size()].store(correlation, std::memory_order_release);
  }

  [[nodiscard]] bool contains(std::uint32_t correlation) const noexcept {
    return correlation != 0 &&
           ids_[correlation % ids_.size()].load(std::memory_order_acquire) == correlation;
  }

 private:
  static inline thread_local std::uint64_t period_at_start_ = 0;
  std::uint64_t periods_ = 0;
  std::atomic<std::uint64_t> period_{0};  // Zero while records are off.
  // Every call takes an id, so this holds about as many launches as wait between two polls.
  std::array<std::atomic<std::uint32_t>, 1 << 17> ids_{};
};

}  // namespace otel_gpu::cuda
