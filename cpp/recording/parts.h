#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "model/event.h"
#include "recording/losses.h"
#include "recording/requests.h"

namespace otel_gpu::recording {

// The files that one process has in a recording. Each signal's come as numbered parts, of which
// only the newest grows, so the oldest data can go without a file being rewritten.
class Parts {
 public:
  struct Part {
    Signal signal = Signal::traces;
    std::uint64_t number = 0;
    std::uint64_t bytes = 0;
    std::uint64_t items = 0;  // Spans or points.
  };

  // `prefix` is the folder and the stem. Whatever is removed is counted in `losses`.
  Parts(std::string prefix, RecordingLosses& losses)
      : prefix_(std::move(prefix)), losses_(losses) {}

  [[nodiscard]] const Part& newest(Signal signal) const { return newest_.at(index_of(signal)); }
  [[nodiscard]] std::string path(const Part& part) const;
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  // Adds to the newest part, or starts the next. Returns errno, or zero.
  int append(Signal signal, std::string_view bytes, std::uint64_t items, bool to_next_part);

  // Removes the part that stopped growing first. The newest metrics stay, as they hold the totals.
  // Returns the bytes that it had, or zero if there was none.
  std::uint64_t remove_oldest();
  // Removes the part before the newest, if it is there. Returns the bytes that it had.
  std::uint64_t remove_previous(Signal signal);
  // For when someone else removes parts.
  void forget_missing();

 private:
  std::uint64_t remove(const Part& part);

  const std::string prefix_;
  RecordingLosses& losses_;
  std::array<Part, 2> newest_{{{.signal = Signal::traces}, {.signal = Signal::metrics}}};
  std::deque<Part> complete_;
  std::uint64_t bytes_ = 0;
};

}  // namespace otel_gpu::recording
