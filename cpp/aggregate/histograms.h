#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "model/parent.h"

namespace otel_gpu {

// Of nanoseconds or bytes.
struct Summary {
  std::uint64_t count = 0;
  std::int64_t sum = 0;
  std::int64_t min = std::numeric_limits<std::int64_t>::max();
  std::int64_t max = 0;

  void add(std::int64_t value) {
    ++count;
    sum += value;
    min = std::min(min, value);
    max = std::max(max, value);
  }
};

struct Exemplar {
  TraceId trace;
  SpanId span = 0;
  Nanos time = 0;
  Nanos duration = 0;
};

using Bounds = std::array<std::int64_t, 22>;

// From 1 µs to 10 s.
inline constexpr Bounds kDurationBounds = [] {
  Bounds bounds{kMicrosecond, 2'500, 5 * kMicrosecond};
  for (std::size_t i = 3; i < bounds.size(); ++i) bounds[i] = 10 * bounds[i - 3];
  return bounds;
}();

// From 4 KiB to 8 GiB.
inline constexpr Bounds kSizeBounds = [] {
  Bounds bounds{4096};
  for (std::size_t i = 1; i < bounds.size(); ++i) bounds[i] = 2 * bounds[i - 1];
  return bounds;
}();

// Fixed buckets, with the latest exemplar of each.
struct Histogram {
  Summary summary;
  std::array<std::uint64_t, Bounds().size() + 1> buckets{};
  std::array<Exemplar, Bounds().size() + 1> exemplars{};

  // Returns the bucket.
  std::size_t add(std::int64_t value, const Bounds& bounds) {
    const auto bucket =
        static_cast<std::size_t>(std::ranges::lower_bound(bounds, value) - bounds.begin());
    summary.add(value);
    ++buckets[bucket];
    return bucket;
  }
};

// OpenTelemetry's exponential histogram, at a fixed scale: buckets are 4.4% wide.
struct ExponentialHistogram {
  static constexpr int kScale = 4;

  double unit = kSecond;  // How many of the values' units make one of the metric's.
  Summary summary{};
  std::uint64_t zeros = 0;
  int offset = 0;
  std::vector<std::uint64_t> buckets{};

  void add(std::int64_t value) {
    summary.add(value);
    if (value == 0) {
      ++zeros;
      return;
    }
    const int index =
        static_cast<int>(std::ceil(std::log2(static_cast<double>(value) / unit) * (1U << kScale))) -
        1;
    if (buckets.empty()) offset = index;
    if (index < offset) {
      buckets.insert(buckets.begin(), static_cast<std::size_t>(offset - index), 0);
      offset = index;
    }
    const auto position = static_cast<std::size_t>(index - offset);
    if (position >= buckets.size()) buckets.resize(position + 1);
    ++buckets[position];
  }
};

}  // namespace otel_gpu
