#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/api.h"

namespace otel_gpu {

// The OTEL_GPU_* settings. otel_gpu/settings.py checks what the user typed, and gives the defaults.
// Both languages then read them here.
struct Options {
  std::uint32_t spans_per_trace = 0;  // Zero lifts every limit.
  std::uint64_t output_limit = 0;     // In bytes. Zero lifts it.
  bool only_sampled = false;          // Capture is on only while a sampled span or step is open.
  bool whole_graphs = false;
  bool host_calls = false;
  bool operations = false;
  bool stalls = false;
  std::vector<std::string> counters;
  std::vector<std::string> include_kernels;  // Shell patterns.
  std::vector<std::string> exclude_kernels;
};

// Takes what `settings.encoded()` gives, directly or through `otel-gpu run`'s environment. Before
// the tracer starts.
OTEL_GPU_API void set_options(std::string_view encoded);
// Any thread. The reference holds for good.
OTEL_GPU_API const Options& options() noexcept;

}  // namespace otel_gpu
