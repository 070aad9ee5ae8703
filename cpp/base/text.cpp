#include "base/text.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace otel_gpu {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

void append_hex(std::string& out, std::uint8_t byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out += kDigits[byte >> 4U];
  out += kDigits[byte & 0xFU];
}

// The length of the well-formed character at the front (Unicode table 3-7), or zero.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (lead < 0xC2 || lead > 0xF4 || length > text.size()) return 0;
  const auto second = static_cast<std::uint8_t>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool forbidden = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  const bool continued = std::ranges::all_of(text.substr(1, length - 1), [](char byte) {
    return std::countl_one(static_cast<std::uint8_t>(byte)) == 1;
  });
  return continued && !overlong && !forbidden ? length : 0;
}

// FNV-1a, which unlike std::hash is the same in every process and release.
std::string fingerprint(std::string_view text) {
  std::uint32_t hash = 2166136261U;
  for (const char byte : text) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 16777619U;
  std::string suffix = "\u2026";
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    append_hex(suffix, static_cast<std::uint8_t>(hash >> shift));
  }
  return suffix;
}

}  // namespace

std::string exportable(std::string_view text, std::size_t limit) {
  std::string valid;
  for (std::string_view rest = text; !rest.empty() && valid.size() <= limit;) {
    const std::size_t length = character_length(rest);
    valid += length != 0 ? rest.substr(0, length) : kReplacement;
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (valid.size() <= limit) return valid;
  const std::string suffix = fingerprint(text);
  std::size_t cut = limit - suffix.size();
  while (character_length(std::string_view(valid).substr(cut)) == 0) --cut;
  return valid.substr(0, cut) + suffix;
}

std::string format_uuid(const void* bytes) {
  std::string text;
  for (const std::uint8_t byte : std::span(static_cast<const std::uint8_t*>(bytes), 16)) {
    const std::size_t size = text.size();
    if (size == 8 || size == 13 || size == 18 || size == 23) text += '-';
    append_hex(text, byte);
  }
  return text;
}

}  // namespace otel_gpu
