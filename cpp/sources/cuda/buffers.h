#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/clock.h"

namespace otel_gpu::cuda {

struct Buffer {
  // About 600 kernels. CUPTI takes a new buffer after each flush, so it is small.
  static constexpr std::size_t kBytes = 128 << 10;

  alignas(8) std::array<std::uint8_t, kBytes> bytes;
  std::size_t filled;
  Nanos given_out;
  Nanos paused_since;  // The start of the pause, or zero.

  // CUPTI has had it only in a pause in which copies were still recorded.
  [[nodiscard]] bool only_paused() const { return paused_since != 0; }
};

// The record buffers that travel between CUPTI and the tracer thread.
class Buffers {
 public:
  using List = std::vector<std::unique_ptr<Buffer>>;

  enum class Outcome : std::uint8_t { queued, backlog, not_ours };

  Buffer& give_out();
  // Whether a pause is on in which copies are still recorded.
  void set_paused(bool paused);

  // Queues a buffer for the tracer thread or, if too many wait already, calls `on_drop` and frees
  // it. Declining to give buffers out instead can crash CUPTI before 12.9.
  Outcome complete(const std::uint8_t* bytes, std::size_t filled,
                   const std::function<void(const Buffer&)>& on_drop);
  List take_completed();
  // Zeroes them, which CUPTI would otherwise do on the launching thread.
  void recycle(List buffers);

  // A record is written at its launch, so none that CUPTI still holds was launched before this.
  // What was launched in a pause is not waited for.
  [[nodiscard]] Nanos held_since(Nanos otherwise);
  [[nodiscard]] bool all_back();

  // Reads the buffers that CUPTI has held since before `time`. Once flushed, it adds nothing to
  // them.
  void inspect_held(Nanos time, const std::function<void(const Buffer&)>& read);

 private:
  std::mutex mutex_;
  std::unordered_map<const std::uint8_t*, std::unique_ptr<Buffer>> held_;
  List completed_;
  List spare_;
  Nanos paused_since_ = 0;
};

}  // namespace otel_gpu::cuda
