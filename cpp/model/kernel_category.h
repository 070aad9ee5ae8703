#pragma once

#include <string_view>

namespace otel_gpu {

// What kind of work a kernel does, going by its name. The text is static.
std::string_view category_of(std::string_view short_name, std::string_view full_name);

}  // namespace otel_gpu
