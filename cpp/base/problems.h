#pragma once

#include <cstddef>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/api.h"

namespace otel_gpu {

// Something about this machine or this run that keeps a part of otel-gpu from working. what() gives
// the cause and then the fix, if there is one.
class SetupError : public std::runtime_error {
 public:
  SetupError(const std::string& cause, const std::string& fix)
      : std::runtime_error(fix.empty() ? cause : cause + "; " + fix),
        cause_size_(cause.size()),
        fix_size_(fix.size()) {}

  [[nodiscard]] std::string_view cause() const { return {what(), cause_size_}; }
  [[nodiscard]] std::string_view fix() const {
    const std::string_view text = what();
    return text.substr(text.size() - fix_size_);
  }

 private:
  // Both lie in what(), so that copying the exception cannot throw.
  std::size_t cause_size_;
  std::size_t fix_size_;
};

// What was reported, in the form that `otel-gpu doctor` shows.
struct Problem {
  std::string subject;  // The name of a vendor or of a setting.
  std::string cause;
  std::string fix;
};

// Warns with "headline: error", and keeps the first problem of each subject. Any thread.
void report_problem(std::string_view subject, std::string_view headline,
                    const std::exception& error) noexcept;

OTEL_GPU_API std::vector<Problem> reported_problems();

}  // namespace otel_gpu
