#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "otlp/proto_writer.h"

namespace otel_gpu::recording {

// Encoded points of one metric that no later message repeats, added up by their attributes.
class SettledSums {
 public:
  enum class Kind : std::uint8_t { number, exponential_histogram };

  explicit SettledSums(Kind kind) : kind_(kind) {}

  void add(std::string_view point);
  // The smaller half of the sums count as `other` from now on.
  void forget_names_of_smaller_half();

  // About how many `write` would take.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  // The data of a cumulative metric.
  void write(otlp::ProtoWriter& out) const;

 private:
  struct Sum {
    std::uint64_t start = 0;
    std::uint64_t time = 0;
    double total = 0;
    // Only of a histogram.
    std::uint64_t count = 0;
    std::uint64_t zeros = 0;
    double min = 0;
    double max = 0;
    std::int64_t first_bucket = 0;
    std::vector<std::uint64_t> buckets;

    void add(const Sum& other);
  };
  using Attributes = std::vector<std::string>;  // Each is encoded.

  void add(const Attributes& attributes, const Sum& sum);

  Kind kind_;
  std::map<Attributes, Sum> sums_;
  std::size_t bytes_ = 0;
};

// The fields of NumberDataPoint in opentelemetry-proto's metrics.proto.
namespace number_point {
inline constexpr unsigned kStart = 2, kTime = 3, kAsDouble = 4, kAsInt = 6, kAttributes = 7;
double value_of(std::string_view point);
}  // namespace number_point

}  // namespace otel_gpu::recording
