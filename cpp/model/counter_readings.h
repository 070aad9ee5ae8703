#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/event.h"

// What the counters leave on spans and in metrics. Every view is of a text that is never freed.
namespace otel_gpu::counters {

struct Reading {
  std::string_view attribute;
  double value = 0;
};
using Readings = std::vector<Reading>;

struct CounterPoint {
  const Device* device = nullptr;
  std::string kernel;  // Empty for the whole device.
  std::string_view counter;
  double mean = 0;
  Nanos time = 0;  // That the mean covers.
};

// For a reason, or for a source line.
struct StallPoint {
  const Device* device = nullptr;
  std::string kernel;
  std::string_view category;
  std::string reason{};
  std::string file{};
  std::uint32_t line = 0;
  std::uint64_t samples = 0;
};

struct Snapshot {
  std::vector<CounterPoint> devices;
  std::vector<CounterPoint> kernels;
  std::vector<StallPoint> reasons;
  std::vector<StallPoint> lines;
  std::map<std::string_view, std::string_view> statuses;  // By feature.
};

}  // namespace otel_gpu::counters
