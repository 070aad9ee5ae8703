#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// Whether this CUPTI has the fault below, and the one that Activity avoids in a pause. 13.1.115 has
// the first, and 13.2.86 not. The second was seen in 13.0.85, and not in 13.5.76.
inline bool mishandles_copies(const Cupti& cupti) { return cupti.version() < 130202; }

// Keeps a fault of CUPTI before 13.2 from crashing programs that use graphs.
//
// After a copy within a device, CUPTI still takes it for the thread's current operation. When that
// thread next launches a new or updated graph, CUPTI uses the copy's state for the driver's own
// upload. If a flush has released that state by then, the launch fails on the device, or the driver
// segfaults. Only a recorded kernel or fill replaces the current operation, so between a copy and a
// graph we fill four bytes of our own, on a stream of our own. Flushing is then safe at any time.
class StaleCopy {
 public:
  // Tells the records of our fills from the program's.
  static constexpr std::uint32_t kFillValue = 0x6F74656C;

  StaleCopy(const Driver& driver, const Cupti& cupti);

  // On the thread that makes the call, before the driver sees it.
  static void before_copy() noexcept;
  void before_graph(CUcontext context) noexcept;

  // Whether the thread's current call to the driver is ours, and not the program's.
  static bool making_own_call() noexcept { return making_own_call_; }

  // Any thread may have made a copy that before_copy() was not told of.
  void suspect_all_threads() noexcept { ++suspicions_; }
  // In place of switching those records directly, as our fill may need them on for a moment.
  CUptiResult record_fills(bool on);
  void context_destroyed(CUcontext context) noexcept;

 private:
  struct Target {
    CUstream stream = nullptr;
    CUdeviceptr address = 0;
  };

  std::optional<Target> target_in(CUcontext context);
  void count_own_fills(int change);
  [[nodiscard]] CUptiResult switch_fills() const;

  static inline thread_local bool making_own_call_ = false;
  const Driver& driver_;
  const Cupti& cupti_;
  const bool affected_;
  std::atomic<std::uint64_t> suspicions_{1};

  // Neither is held across a call to the driver, which may block.
  std::mutex fills_mutex_;
  bool fills_wanted_ = false;
  int own_fills_ = 0;  // That are being launched.
  std::mutex targets_mutex_;
  std::unordered_map<CUcontext, Target> targets_;
};

}  // namespace otel_gpu::cuda
