// Which bucket a value falls in.

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "aggregate/bucket_layout.h"

namespace otel_gpu {
namespace {

std::size_t search(const auto& bounds, std::uint64_t value) {
  const auto below = [](auto bound, std::uint64_t of) { return std::cmp_less(bound, of); };
  return static_cast<std::size_t>(std::lower_bound(bounds.begin(), bounds.end(), value, below) -
                                  bounds.begin());
}

TEST_CASE("buckets: the lookup agrees with a search on both sides of every bound") {
  for (const BucketLayout* layout : {&kDurationBuckets, &kSizeBuckets}) {
    const auto fine = layout->fine_bounds();
    REQUIRE(std::ranges::adjacent_find(fine, std::greater_equal()) == fine.end());
    for (const std::uint64_t bound : fine) {
      for (const std::uint64_t value : {bound - 1, bound, bound + 1}) {
        CAPTURE(value);
        CHECK(layout->place_of(value).fine == search(fine, value));
        CHECK(layout->place_of(value).usual == search(layout->usual_bounds(), value));
      }
    }
  }
}

TEST_CASE("buckets: round numbers and powers of two are fine bounds") {
  for (const std::uint64_t nanoseconds :
       {0UL, 7UL, 99UL, 110UL, 7'500'000UL, 62'500'000UL, 32'000'000'000UL, 3'600'000'000'000UL}) {
    CAPTURE(nanoseconds);
    CHECK(std::ranges::binary_search(kDurationBuckets.fine_bounds(), nanoseconds));
  }
  for (unsigned bits = 0; bits < 50; ++bits)
    CHECK(std::ranges::binary_search(kSizeBuckets.fine_bounds(), 1UL << bits));
}

}  // namespace
}  // namespace otel_gpu
