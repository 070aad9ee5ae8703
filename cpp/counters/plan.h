#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/api.h"
#include "counters/hardware.h"

namespace otel_gpu::counters {

struct Column {
  Counter counter;
  std::string attribute;  // Its key on a span.
  std::size_t value = 0;  // Places among the pass's sources.
  std::optional<std::size_t> weight;
};

// Counters that the hardware can sample together.
struct Pass {
  Sources sources;
  std::vector<Column> columns;
};

struct Plan {
  std::vector<Pass> passes;
  std::vector<SetupError> problems;  // A line for each name that was left out.
};

// `names` are in lower case: `default`, names from the default set, or the vendor's.
Plan make_plan(const std::vector<std::string>& names, CounterSampler& sampler);

// The default set as far as the device has it, and then the vendor's own.
OTEL_GPU_API std::vector<Offer> list_offers(CounterSampler& sampler);

}  // namespace otel_gpu::counters
