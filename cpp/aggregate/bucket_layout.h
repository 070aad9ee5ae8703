#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace otel_gpu {

using Bounds = std::array<std::int64_t, 22>;

// The buckets of a histogram of nanoseconds or bytes: the usual ones, and fine ones within those.
//
// A reader may ask for other buckets long after the counting, as `otel-gpu upload` does. So the
// fine bounds are all that one is likely to ask for: every number with two significant digits, and
// every bound of OpenTelemetry's exponential histogram at scale 4.
class BucketLayout {
 public:
  struct Place {
    std::size_t usual;
    std::size_t fine;
  };

  // `unit` is how many of the values' units make one of the metric's.
  BucketLayout(const Bounds& usual_bounds, double unit) noexcept;

  [[nodiscard]] const Bounds& usual_bounds() const { return usual_bounds_; }
  // The largest value of each fine bucket.
  [[nodiscard]] std::span<const std::uint64_t> fine_bounds() const { return {fine_.data(), size_}; }
  [[nodiscard]] double unit() const { return unit_; }

  // This runs for every operation. The value's leading bits lead to within a step or two of its
  // bucket, which is quicker than a search even of the usual bounds.
  [[nodiscard]] Place place_of(std::uint64_t value) const {
    std::size_t fine = first_candidate_[cell_of(value)];
    while (fine_[fine] < value) ++fine;
    return {.usual = usual_of_fine_[fine], .fine = fine};
  }

 private:
  static constexpr unsigned kCellBits = 6;
  static constexpr std::size_t kCells = 64U << kCellBits;
  static constexpr std::size_t kMaxFineBuckets = 2400;

  // The place of the highest bit, and the bits that follow it. It grows with the value.
  static std::size_t cell_of(std::uint64_t value) {
    const auto zeros = static_cast<unsigned>(std::countl_zero(value | 1U));
    return (63 - zeros) << kCellBits | (value << zeros << 1U) >> (64 - kCellBits);
  }

  Bounds usual_bounds_;
  double unit_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, kMaxFineBuckets> fine_{};
  std::array<std::uint8_t, kMaxFineBuckets> usual_of_fine_{};
  std::array<std::uint16_t, kCells> first_candidate_{};
};

extern const BucketLayout kDurationBuckets;  // Usually from 1 µs to 10 s.
extern const BucketLayout kSizeBuckets;      // Usually from 4 KiB to 8 GiB.

}  // namespace otel_gpu
