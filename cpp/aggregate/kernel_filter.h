#pragma once

#include <fnmatch.h>

#include <optional>
#include <sstream>
#include <string>

#include "base/serial_map.h"
#include "model/event.h"
#include "model/options.h"

namespace otel_gpu {

// Which kernels may have spans.
class KernelFilter {
 public:
  [[nodiscard]] bool shows(const Label& label) {
    if ((include_.empty() && exclude_.empty()) || label.type != OperationType::kernel) return true;
    if (shown_.size() == kMaxRemembered) shown_ = {};
    std::optional<bool>& shown = shown_[label.number];
    if (!shown) shown = (include_.empty() || matches(include_, label)) && !matches(exclude_, label);
    return *shown;
  }

 private:
  static constexpr std::size_t kMaxRemembered = 1 << 18;

  static bool matches(const std::string& patterns, const Label& label) {
    std::istringstream list(patterns);
    for (std::string pattern; std::getline(list, pattern, ',');) {
      if (fnmatch(pattern.c_str(), label.text.c_str(), FNM_CASEFOLD) == 0) return true;
    }
    return false;
  }

  std::string include_{options().text("OTEL_GPU_INCLUDE_KERNELS")};
  std::string exclude_{options().text("OTEL_GPU_EXCLUDE_KERNELS")};
  SerialMap<std::optional<bool>> shown_;  // By a label's number.
};

}  // namespace otel_gpu
