#include "recording/json_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "recording/span_fields.h"

namespace otel_gpu::recording::json_text {
namespace {

using namespace span_fields;

bool needs_escape(char letter) {
  return static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\';
}

void add_scalar(std::string& json, std::string_view value) {
  ProtoField last;
  ProtoReader::each(value, [&](const ProtoField& field) { last = field; });
  const auto real = std::bit_cast<double>(last.number);
  if (last.id == kString) {
    add_string(json, last.bytes);
  } else if (last.id == kBool) {
    json += last.number != 0 ? "true" : "false";
  } else if (last.id == kInt) {
    add_number(json, static_cast<std::int64_t>(last.number));
  } else if (last.id == kDouble && std::isfinite(real)) {
    add_number(json, real);
  } else {
    json += "null";
  }
}

void add_array(std::string& json, std::string_view array) {
  json += '[';
  bool first = true;
  ProtoReader::each(array, kItems, [&](std::string_view item) {
    if (!std::exchange(first, false)) json += ',';
    add_scalar(json, item);
  });
  json += ']';
}

}  // namespace

void add_string(std::string& json, std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  json += '"';
  while (true) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    json += text.substr(0, plain);
    if (plain == text.size()) break;
    const auto code = static_cast<unsigned char>(text[plain]);
    json += {'\\', 'u', '0', '0', kDigits[code / 16U], kDigits[code % 16U]};
    text.remove_prefix(plain + 1);
  }
  json += '"';
}

void add_value(std::string& json, std::string_view value) {
  if (const std::string_view array = ProtoReader::find(value, kArray); !array.empty()) {
    add_array(json, array);
  } else {
    add_scalar(json, value);
  }
}

}  // namespace otel_gpu::recording::json_text
