#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"

namespace otel_gpu {

inline std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> items;
  std::istringstream list{std::string(text)};
  for (std::string item; std::getline(list, item, ',');) items.push_back(item);
  return items;
}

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

using Pairs = std::map<std::string, std::string, std::less<>>;

// OpenTelemetry's form for maps: name=value between commas, the values URL-encoded.
inline Pairs parse_pairs(std::string_view text) {
  Pairs pairs;
  for (const std::string& item : split_at_commas(text)) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) continue;
    pairs[std::string(trimmed(item.substr(0, equals)))] =
        percent_decoded(trimmed(item.substr(equals + 1)));
  }
  return pairs;
}

inline Pairs environment_pairs(const char* name) { return parse_pairs(environment(name)); }

}  // namespace otel_gpu
