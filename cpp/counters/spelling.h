#pragma once

#include <string>
#include <vector>

namespace otel_gpu::counters {

std::string lower_case(std::string text);

// The few known names that are most like one that was typed, in lower case.
std::vector<std::string> nearest(const std::string& typed, std::vector<std::string> known);

}  // namespace otel_gpu::counters
