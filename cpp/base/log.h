#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace otel_gpu {

// One line on stderr, in one write, that says what is wrong and what to do.
inline void warn(std::string_view message) {
  const std::string line = "otel-gpu: " + std::string(message) + "\n";
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

}  // namespace otel_gpu
