#pragma once

#include <map>
#include <string>
#include <variant>

#include "base/api.h"

namespace otel_gpu::lifecycle {

using ResourceAttributes = std::map<std::string, std::variant<std::string, int>>;

// What tells this process from all others. What the user has set comes before these.
OTEL_GPU_API ResourceAttributes process_attributes();

// A whole resource, encoded, for a process that has no SDK to make one.
std::string resource_without_sdk();

}  // namespace otel_gpu::lifecycle
