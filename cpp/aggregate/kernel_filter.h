#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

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

  static bool matches(const std::vector<std::string>& patterns, const Label& label) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), label.text.c_str(), FNM_CASEFOLD) == 0;
    });
  }

  std::vector<std::string> include_ = options().include_kernels;
  std::vector<std::string> exclude_ = options().exclude_kernels;
  SerialMap<std::optional<bool>> shown_;  // By a label's number.
};

}  // namespace otel_gpu
