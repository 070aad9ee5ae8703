#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>

// Appends the parts of a span to JSON text.
namespace otel_gpu::recording::json_text {

void add_string(std::string& json, std::string_view text);

// Of an encoded AnyValue. What JSON cannot hold, such as bytes or an infinity, becomes null.
void add_value(std::string& json, std::string_view value);

template <class Number>
void add_number(std::string& json, Number number) {
  std::array<char, 32> digits{};
  json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

}  // namespace otel_gpu::recording::json_text
