#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/api.h"

namespace otel_gpu::recording {

// Packs the attributes of many spans for the report's page.
//
// A kernel's launches differ only in what was measured, such as the time in the queue. So those
// values, the doubles among our own attributes, go into one list of floats, and spans that
// agree in all else share a set. A set is a line of JSON: a list of [key, value], in which [key]
// alone stands for the span's next measurement.
class OTEL_GPU_API AttributeSets {
 public:
  struct Entry {
    std::uint32_t line = 0;  // Counted from one. Zero where there was no room for a new set.
    std::uint32_t first_measurement = 0;
  };

  // New sets are taken until their lines have `most_bytes`.
  explicit AttributeSets(std::size_t most_bytes) : room_(most_bytes) {}

  Entry add(std::string_view span);

  // Those that are new since the last call.
  std::string take_lines();
  [[nodiscard]] const std::vector<float>& measurements() const { return measurements_; }

 private:
  void add_line(std::string_view span);

  std::size_t room_;
  std::string identity_;  // Of the span in hand. A member, so that its memory is reused.
  std::unordered_map<std::string, std::uint32_t> lines_by_identity_;
  std::string new_lines_;
  std::vector<float> measurements_;
};

}  // namespace otel_gpu::recording
