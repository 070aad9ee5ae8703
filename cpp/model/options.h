#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/api.h"

namespace otel_gpu {

// The OTEL_GPU_* settings by name, as otel_gpu/settings.py has checked and spelled them.
using Settings = std::map<std::string, std::string, std::less<>>;

struct Options {
  Settings settings;
  bool whole_graphs = false;
  bool host_calls = false;
  bool operations = false;

  // Empty if it is not set.
  [[nodiscard]] std::string_view text(std::string_view name) const;
};

// Before the tracer starts.
OTEL_GPU_API void set_options(Settings settings);
// Any thread. The reference holds for good.
OTEL_GPU_API const Options& options() noexcept;

}  // namespace otel_gpu
