#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "sources/xpu/buffers.h"
#include "sources/xpu/level_zero.h"
#include "sources/xpu/other_profiler.h"
#include "sources/xpu/pti.h"

namespace otel_gpu::xpu {

// Owns PTI's views, and shares their records between us and another profiler. There is one in a
// process.
class Views {
 public:
  // While only watching, PTI still follows every call but writes no records. Switched off it misses
  // what is destroyed, and may later crash on a stale event or misname a kernel.
  enum class Level : std::uint8_t { off, watching, recording };

  // `signalled` is from LevelZero::create_signalled_event().
  Views(const LevelZero& level_zero, const Pti& pti, ze::Handle signalled);

  // Any thread. It never waits for a harvest. Returns whether PTI agreed.
  bool set_level(Level level);
  [[nodiscard]] bool any_on() const { return on_ != 0; }

  // The records of all that has finished since the last call.
  Buffers::Stretches harvest();
  [[nodiscard]] const Buffers& buffers() const { return buffers_; }
  // Whether this thread's Level Zero call is one of ours.
  static bool inside_own_call() noexcept;

  // Another profiler's calls come here, in place of PTI's own functions.
  pti::Result set_other_profilers_callbacks(pti::RequestBuffer* request,
                                            pti::CompleteBuffer* complete);
  pti::Result switch_other_profilers_view(pti::Kind kind, bool on);
  pti::Result flush_other_profiler();

 private:
  using Kinds = std::uint32_t;  // A bit for each.

  pti::Result apply();
  void collect();
  void pass_through_pti() const;
  void share_with_other_profiler(const Buffers::Stretches& stretches);

  const LevelZero& level_zero_;
  const Pti& pti_;
  ze::Handle signalled_;
  Buffers buffers_;

  std::mutex harvest_mutex_;  // Taken first.
  Buffers::Stretches unread_;
  OtherProfiler other_profiler_;

  std::mutex switch_mutex_;
  std::atomic<Kinds> our_kinds_{0};
  std::atomic<Kinds> other_profilers_kinds_{0};
  std::atomic<Kinds> on_{0};
};

}  // namespace otel_gpu::xpu
