#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/api.h"

namespace otel_gpu::recording {

// Turns spans into slices of Chrome's trace event format, as JSON objects that each follow a comma.
class OTEL_GPU_API TraceEvents {
 public:
  struct Place {
    std::uint64_t thread = 0;    // Zero leaves the span out.
    std::uint64_t launcher = 0;  // The thread that its arrow starts on, or zero.
    std::uint64_t launched = 0;  // Nanoseconds from the origin.
    std::uint64_t arrow = 0;     // No other arrow's id.
  };

  TraceEvents(std::uint64_t process, std::uint64_t origin) : process_(process), origin_(origin) {}

  void add(std::string_view span, const Place& place);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void open_slice(std::uint64_t thread, std::string_view name, std::uint64_t start,
                  std::uint64_t length);
  void add_arguments(std::string_view span);
  void add_microseconds(std::uint64_t nanoseconds);

  std::uint64_t process_;
  std::uint64_t origin_;
  std::string text_;
};

}  // namespace otel_gpu::recording
