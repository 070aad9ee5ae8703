#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace otel_gpu {

// One line on stderr, in one write, that says what is wrong and what to do.
inline void warn(std::string_view message) {
  // Closed, or reused for a file of the program's, as in otel_gpu/messages.py.
  if (fcntl(STDERR_FILENO, F_GETFD) != 0) return;
  const std::string line = "otel-gpu: " + std::string(message) + "\n";
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

}  // namespace otel_gpu
