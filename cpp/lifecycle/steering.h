#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "aggregate/aggregator.h"
#include "base/api.h"
#include "base/clock.h"

namespace otel_gpu {

// Whether capture is wanted from outside: by `otel-gpu pause` and `resume`, and by the window of
// `otel-gpu run`. The later of the two counts.
//
// Orders arrive in a memory file, which the command opens through /proc/PID/fd. So the kernel lets
// only the same user in, nothing listens, and nothing is left behind. `otel-gpu top` asks for the
// totals through the same file. One thread at a time.
class OTEL_GPU_API Steering {
 public:
  struct State {
    bool paused = false;
    bool just_resumed = false;  // By an order that is new.
  };

  // Starts under the order of the process that we were forked from, else under that of the one
  // whose path() is in OTEL_GPU_STEERING. Where there are no memory files, only the window counts.
  Steering();

  [[nodiscard]] const std::string& path() const { return path_; }
  State poll();
  // Tells the command that the last poll's state is in force.
  void acknowledge();
  [[nodiscard]] bool is_asked_for_totals() const { return shared_->question != answered_; }
  void answer(std::string_view totals, EndedStep step);
  // How long a caller may sleep, up to `at_most`, and not miss the window's next edge.
  [[nodiscard]] Nanos time_to_poll(Nanos at_most) const;
  // From now on the command does not find this process.
  static void close() noexcept;

  // As in otel_gpu/cli/steering_file.py. The encoded totals follow it.
  struct Shared {
    std::atomic<std::uint64_t> order;  // Its wall time, with the lowest bit set for a pause.
    std::atomic<std::uint64_t> acknowledged;
    std::atomic<std::uint64_t> question;  // Whoever asks has first grown the file to kMappedBytes.
    std::atomic<std::uint64_t> answered;  // Zero while the answer is being written.
    std::atomic<std::uint64_t> totals_size;
    std::atomic<std::int64_t> step_number;
    std::atomic<Nanos> step_duration;
  };
  // We never grow the file ourselves, as that could raise SIGXFSZ under the program's limits.
  static constexpr std::size_t kMappedBytes = 16 << 20;

 private:
  Shared* shared_;  // Never unmapped: a forked child reads its parent's.
  std::string path_;
  std::uint64_t polled_ = 0;
  std::uint64_t answered_ = 0;
  Nanos from_;  // In wall time, which other hosts share.
  Nanos until_;
};

}  // namespace otel_gpu
