#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "model/options.h"

namespace otel_gpu::lifecycle {

inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool escape = text[at] == '%' && at + 2 < text.size();
    const auto byte =
        escape ? parse_integer<std::uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

// A variable in OpenTelemetry's form for maps: name=value between commas, the values URL-encoded.
inline Settings environment_pairs(const char* name) {
  Settings pairs;
  std::istringstream items{std::string(environment(name))};
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) continue;
    pairs[std::string(trimmed(item.substr(0, equals)))] =
        percent_decoded(trimmed(item.substr(equals + 1)));
  }
  return pairs;
}

}  // namespace otel_gpu::lifecycle
