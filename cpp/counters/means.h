#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "counters/plan.h"

namespace otel_gpu::counters {

// One counter's mean over samples.
struct Mean {
  const Column* column = nullptr;
  std::size_t samples = 0;
  Nanos time = 0;
  double sum = 0;
  double weight = 0;

  // A hit rate has none while nothing is looked up.
  [[nodiscard]] std::optional<double> value() const {
    if (weight <= 0) return std::nullopt;
    const double mean = column->counter.scale * sum / weight;
    // NVIDIA estimates its hit rate, which comes out below zero when nearly every lookup misses.
    return column->weight ? std::clamp(mean, 0.0, 1.0) : mean;
  }
};

class Means {
 public:
  void add(const Pass& pass, const Sample& sample) {
    const Nanos time = sample.end - sample.start;
    for (const Column& column : pass.columns) {
      double weight = to_seconds(time) * (column.weight ? sample.values[*column.weight] : 1);
      double sum = sample.values[column.value] * weight;
      if (!std::isfinite(sum)) sum = weight = 0;
      add({.column = &column, .samples = 1, .time = time, .sum = sum, .weight = weight});
    }
  }

  void add(const Means& other) {
    for (const Mean& mean : other.means_) add(mean);
  }

  template <class Predicate>
  void keep_if(Predicate keep) {
    std::erase_if(means_, [&](const Mean& mean) { return !keep(mean); });
  }

  [[nodiscard]] const std::vector<Mean>& all() const { return means_; }

 private:
  void add(const Mean& more) {
    const auto mean = std::ranges::find(means_, more.column, &Mean::column);
    if (mean == means_.end()) return means_.push_back(more);
    mean->samples += more.samples;
    mean->time += more.time;
    mean->sum += more.sum;
    mean->weight += more.weight;
  }

  std::vector<Mean> means_;
};

}  // namespace otel_gpu::counters
