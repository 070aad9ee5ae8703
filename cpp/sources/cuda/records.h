#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

#include "sources/cuda/libraries.h"
#include "sources/cuda/stale_copy.h"

namespace otel_gpu::cuda {

// Not a note on loading code, nor a fill of ours.
inline bool is_programs_work(const CUpti_Activity& record, CUpti_ActivityKind kind) {
  if (kind != CUPTI_ACTIVITY_KIND_MEMSET) return kind != CUPTI_ACTIVITY_KIND_OVERHEAD;
  const auto& fill = reinterpret_cast<const CUpti_ActivityMemset4&>(record);
  return fill.value != StaleCopy::kFillValue || fill.bytes != sizeof StaleCopy::kFillValue;
}

// Walks a buffer's records. CUPTI's own iterator stops for good at the first unfinished one, which
// it marks in the top bit of its kind (seen in 13.0).
class Records {
 public:
  explicit Records(const Cupti& cupti) : cupti_(cupti) {}

  // Calls `visit(record, kind)`. The walk also ends at zeroed memory, so it can
  // read a buffer that CUPTI still holds.
  template <class Visit>
  void walk(std::span<const std::uint8_t> bytes, Visit visit) const {
    for (std::uint32_t word = 0; bytes.size() >= sizeof word;) {
      std::memcpy(&word, bytes.data(), sizeof word);
      const std::uint32_t kind = word & ~kUnfinished;
      const std::size_t size = size_of(kind);
      if (size == 0 || size > bytes.size()) return;
      // They were written long ago, and the processor does not see far enough to fetch them.
      for (std::size_t at = kAhead; at < std::min(kAhead + size, bytes.size()); at += kCacheLine)
        __builtin_prefetch(&bytes[at]);
      visit(*reinterpret_cast<const CUpti_Activity*>(bytes.data()),
            static_cast<CUpti_ActivityKind>(kind));
      bytes = bytes.subspan(size);
    }
  }

 private:
  static constexpr std::uint32_t kUnfinished = 1U << 31U;
  static constexpr std::size_t kAhead = 2048;
  static constexpr std::size_t kCacheLine = 64;

  // Sizes change between releases, so we ask the loaded one to step over a record.
  [[nodiscard]] std::size_t measure(std::uint32_t kind) const {
    alignas(8) std::array<std::uint32_t, 512> words{};
    words.fill(kind);
    auto* bytes = reinterpret_cast<std::uint8_t*>(words.data());
    auto* record = reinterpret_cast<CUpti_Activity*>(bytes);
    if (cupti_.next_record(bytes, sizeof words, &record) != CUPTI_SUCCESS) return 0;
    return static_cast<std::size_t>(reinterpret_cast<std::uint8_t*>(record) - bytes);
  }

  [[nodiscard]] std::size_t size_of(std::uint32_t kind) const {
    if (kind == 0 || kind >= sizes_.size()) return 0;
    if (sizes_[kind] == 0) sizes_[kind] = measure(kind);
    return sizes_[kind];
  }

  const Cupti& cupti_;
  mutable std::array<std::atomic<std::size_t>, 256> sizes_{};
};

}  // namespace otel_gpu::cuda
