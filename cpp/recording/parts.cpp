#include "recording/parts.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "recording/disk.h"

namespace otel_gpu::recording {

std::string Parts::path(const Part& part) const {
  constexpr std::size_t kDigits = 6;
  std::string number;
  if (part.number != 0) {
    number = std::to_string(part.number);
    number.insert(0, "." + std::string(kDigits - std::min(number.size(), kDigits), '0'));
  }
  return prefix_ + number + (part.signal == Signal::traces ? ".traces.otlp" : ".metrics.otlp");
}

int Parts::append(Signal signal, std::string_view bytes, std::uint64_t items, bool to_next_part) {
  Part& newest = newest_.at(index_of(signal));
  const bool starts = to_next_part && newest.bytes != 0;
  Part part = starts ? Part{.signal = signal, .number = newest.number + 1} : newest;
  if (const int error = disk::append(path(part), bytes)) return error;
  if (starts) complete_.push_back(newest);
  part.bytes += bytes.size();
  part.items += items;
  bytes_ += bytes.size();
  newest = part;
  return 0;
}

std::uint64_t Parts::remove_oldest() {
  if (!complete_.empty()) {
    const Part oldest = complete_.front();
    complete_.pop_front();
    return remove(oldest);
  }
  Part& spans = newest_.at(index_of(Signal::traces));
  if (spans.bytes == 0) return 0;
  return remove(std::exchange(spans, {.signal = Signal::traces, .number = spans.number + 1}));
}

std::uint64_t Parts::remove_previous(Signal signal) {
  const auto found = std::ranges::find_if(complete_, [&](const Part& part) {
    return part.signal == signal && part.number + 1 == newest(signal).number;
  });
  if (found == complete_.end()) return 0;
  const Part previous = *found;
  complete_.erase(found);
  return remove(previous);
}

void Parts::forget_missing() {
  std::erase_if(complete_, [&](const Part& part) {
    const bool missing = !disk::exists(path(part));
    if (missing) bytes_ -= part.bytes;
    return missing;
  });
}

std::uint64_t Parts::remove(const Part& part) {
  if (unlink(path(part).c_str()) == 0) {
    using enum RecordingLoss;
    losses_.add(part.signal == Signal::traces ? spans_removed : points_removed, part.items);
  }
  bytes_ -= part.bytes;
  return part.bytes;
}

}  // namespace otel_gpu::recording
