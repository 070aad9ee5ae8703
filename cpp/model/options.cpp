#include "model/options.h"

#include <atomic>

#include "base/pairs.h"

namespace otel_gpu {
namespace {

// Never freed: a driver's thread may be reading the last ones.
std::atomic<const Options*> current{new Options};

}  // namespace

void set_options(std::string_view encoded) {
  Pairs settings = parse_pairs(encoded);
  current = new Options{
      .spans_per_trace =
          parse_integer<std::uint32_t>(settings["OTEL_GPU_MAX_SPANS_PER_TRACE"]).value_or(0),
      .output_limit = parse_integer<std::uint64_t>(settings["OTEL_GPU_OUTPUT_LIMIT"]).value_or(0),
      .only_sampled = settings["OTEL_GPU_CAPTURE"] == "sampled",
      .whole_graphs = settings["OTEL_GPU_GRAPHS"] == "whole",
      .host_calls = settings["OTEL_GPU_API"] == "true",
      .operations = settings["OTEL_GPU_OPERATIONS"] == "true",
      .stalls = settings["OTEL_GPU_STALLS"] == "true",
      .counters = split_at_commas(settings["OTEL_GPU_COUNTERS"]),
      .include_kernels = split_at_commas(settings["OTEL_GPU_INCLUDE_KERNELS"]),
      .exclude_kernels = split_at_commas(settings["OTEL_GPU_EXCLUDE_KERNELS"])};
}

const Options& options() noexcept { return *current.load(std::memory_order_acquire); }

}  // namespace otel_gpu
