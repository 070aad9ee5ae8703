#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "recording/requests.h"
#include "recording/settled_sums.h"

namespace otel_gpu::recording {

// All that a reader needs of a process's metrics so far, as one message. Each file of metrics after
// the first starts with it, so the totals stay whole when the files before it are removed.
//
// Under their own scopes it has the last point of each series, as if that were written again. Under
// `kCarriedOverScopeName` it has what no later message would tell: the sum of the deltas, the
// series that were left out long ago, and the highest readings.
class CarryOver {
 public:
  // Where the sums would take more than `max_bytes`, the names with the smallest become `other`.
  explicit CarryOver(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // Takes each request of metrics, in order, whether or not it could be written.
  void add(std::string_view request);
  [[nodiscard]] std::string encode() const;

 private:
  struct LastPoint {
    std::string bytes;
    std::uint32_t readings_ago = 0;
  };
  struct LastMetric {
    std::string bytes;
    std::map<std::string, LastPoint> series;  // Only of a metric whose series come and go.
  };
  struct Scope {
    std::string resource;
    std::map<std::string, LastMetric> metrics;
  };

  void follow_series(const MetricView& metric, LastMetric& last);
  void note_peaks(const MetricView& metric);
  SettledSums& settled(std::string_view name, SettledSums::Kind kind);
  void keep_sums_small();

  const std::size_t max_bytes_;
  std::map<std::string, Scope> scopes_;
  std::string resource_;  // The tracer's.
  std::map<std::string, SettledSums> settled_;
  std::map<std::string, std::map<std::string, std::string>> peaks_;  // By metric and series.
};

}  // namespace otel_gpu::recording
