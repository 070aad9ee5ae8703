#include "lifecycle/trace_state_header.h"

#include <algorithm>
#include <cstddef>
#include <set>

#include "base/pairs.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr std::size_t kMaxMembers = 32;
constexpr std::size_t kMaxLength = 256;  // Of a key, and of a value.

bool is_key(std::string_view key) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789_-*/@";
  constexpr std::string_view kFirst = kAllowed.substr(0, 36);
  return key.find_first_of(kFirst) == 0 && key.size() <= kMaxLength &&
         key.find_first_not_of(kAllowed) == std::string_view::npos;
}

bool is_value(std::string_view value) {
  return !value.empty() && value.size() <= kMaxLength &&
         std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
}

}  // namespace

std::optional<std::string> parse_trace_state(std::string_view header) {
  std::string state;
  std::set<std::string> keys;
  for (const std::string& item : split_at_commas(header)) {
    const std::string_view member = trimmed(item);
    if (member.empty()) continue;
    const std::size_t equals = member.find('=');
    const std::string_view key = member.substr(0, equals);
    if (equals == std::string_view::npos || !is_key(key) || !is_value(member.substr(equals + 1)))
      return std::nullopt;
    if (!keys.emplace(key).second || keys.size() > kMaxMembers) return std::nullopt;
    state.append(state.empty() ? "" : ",").append(member);
  }
  return state;
}

}  // namespace otel_gpu::lifecycle
