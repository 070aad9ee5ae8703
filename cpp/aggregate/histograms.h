#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "aggregate/bucket_layout.h"
#include "model/parent.h"
#include "model/schema.h"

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
  SpanId span = 0;  // Zero if the operation is in no trace that is known to be exported.
  Nanos time = 0;   // Zero if there is no exemplar.
  Nanos duration = 0;
};

// Fixed buckets, with an exemplar of each of the usual ones.
struct Histogram {
  Summary summary;
  std::array<std::uint64_t, Bounds().size() + 1> buckets{};
  std::array<Exemplar, Bounds().size() + 1> exemplars{};
  std::vector<std::uint64_t> fine_buckets;  // Up to the last that has a value.

  // Returns the usual bucket.
  std::size_t add(std::int64_t value, const BucketLayout& layout) {
    const auto [usual, fine] = layout.place_of(static_cast<std::uint64_t>(value));
    summary.add(value);
    ++buckets[usual];
    if (fine >= fine_buckets.size()) fine_buckets.resize(fine + 1);
    ++fine_buckets[fine];
    return usual;
  }
};

// OpenTelemetry's exponential histogram, at a fixed scale: buckets are 4.4% wide.
struct ExponentialHistogram {
  static constexpr int kScale = kHistogramScale;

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
