#include "aggregate/bucket_layout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/clock.h"
#include "model/schema.h"

namespace otel_gpu {
namespace {

constexpr std::uint64_t kLargest = std::uint64_t{1} << 53U;  // Bounds are exported as doubles.

constexpr Bounds kDurationBounds = [] {
  Bounds bounds{kMicrosecond, 2'500, 5 * kMicrosecond};
  for (std::size_t i = 3; i < bounds.size(); ++i) bounds[i] = 10 * bounds[i - 3];
  return bounds;
}();

constexpr Bounds kSizeBounds = [] {
  Bounds bounds{4096};
  for (std::size_t i = 1; i < bounds.size(); ++i) bounds[i] = 2 * bounds[i - 1];
  return bounds;
}();

std::uint64_t next_with_two_digits(std::uint64_t after) {
  std::uint64_t step = 1;
  while (after >= 100 * step) step *= 10;
  return (after / step + 1) * step;
}

// Values are whole, so one is within a bound just when it is within the bound's whole part.
std::uint64_t exponential_bound(int index, double unit) {
  return static_cast<std::uint64_t>(unit * std::exp2(std::ldexp(index, -int{kHistogramScale})));
}

}  // namespace

BucketLayout::BucketLayout(const Bounds& usual_bounds, double unit) noexcept
    : usual_bounds_(usual_bounds), unit_(unit) {
  int index = -static_cast<int>(std::log2(unit) * (1U << kHistogramScale)) - 1;
  std::uint64_t decimal = 0;
  std::uint64_t exponential = 0;
  for (std::uint64_t bound = 0; bound < kLargest; bound = std::min(decimal, exponential)) {
    fine_[size_++] = bound;
    if (decimal == bound) decimal = next_with_two_digits(bound);
    while (exponential <= bound) exponential = exponential_bound(index++, unit);
  }
  fine_[size_++] = std::numeric_limits<std::uint64_t>::max();

  std::uint8_t usual = 0;
  std::size_t cell = 0;
  for (std::size_t fine = 0; fine < size_; ++fine) {
    if (usual < usual_bounds.size() && std::cmp_less(usual_bounds[usual], fine_[fine])) ++usual;
    usual_of_fine_[fine] = usual;
    for (; cell <= cell_of(fine_[fine]); ++cell)
      first_candidate_[cell] = static_cast<std::uint16_t>(fine);
  }
}

const BucketLayout kDurationBuckets(kDurationBounds, kSecond);
const BucketLayout kSizeBuckets(kSizeBounds, 1);

}  // namespace otel_gpu
