#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace otel_gpu::lifecycle {

// A W3C tracestate without its optional spaces and empty members. Nothing if it is malformed.
std::optional<std::string> parse_trace_state(std::string_view header);

}  // namespace otel_gpu::lifecycle
