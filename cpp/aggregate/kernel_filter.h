#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/serial_map.h"
#include "model/event.h"

namespace otel_gpu {

// Shell patterns, which match a kernel's short name in any case. With none to include, all are.
struct KernelPatterns {
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
};

// Which kernels may have spans.
class KernelFilter {
 public:
  explicit KernelFilter(KernelPatterns patterns) : patterns_(std::move(patterns)) {}

  [[nodiscard]] bool shows(const Label& label) {
    const auto& [include, exclude] = patterns_;
    if ((include.empty() && exclude.empty()) || label.type != OperationType::kernel) return true;
    if (shown_.size() == kMaxRemembered) shown_ = {};
    std::optional<bool>& shown = shown_[label.number];
    if (!shown) shown = (include.empty() || matches(include, label)) && !matches(exclude, label);
    return *shown;
  }

 private:
  static constexpr std::size_t kMaxRemembered = 1 << 18;

  static bool matches(const std::vector<std::string>& patterns, const Label& label) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), label.text.c_str(), FNM_CASEFOLD) == 0;
    });
  }

  KernelPatterns patterns_;
  SerialMap<std::optional<bool>> shown_;  // By a label's number.
};

}  // namespace otel_gpu
