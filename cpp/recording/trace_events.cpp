#include "recording/trace_events.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "model/schema.h"
#include "recording/span_fields.h"

namespace otel_gpu::recording {
namespace {

using namespace span_fields;

constexpr std::array kShownInTrackNames{attribute::kDeviceId, attribute::kDeviceName,
                                        attribute::kDeviceIndex, attribute::kStreamId};

bool needs_escape(char letter) {
  return static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\';
}

}  // namespace

void TraceEvents::add(std::string_view span, const Place& place) {
  if (place.thread == 0) return;
  std::string_view name;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  ProtoReader::each(span, [&](const ProtoField& field) {
    if (field.id == kName) name = field.bytes;
    if (field.id == kStart) start = field.number;
    if (field.id == kEnd) end = field.number;
  });
  const auto add_arrow = [&](std::string_view end_of_it) {
    text_ += end_of_it;
    add_number(place.arrow);
  };
  if (place.launcher != 0) {
    open_slice(place.launcher, "launch", place.launched, 0);
    add_arrow(R"(,"flow_out":true,"bind_id":)");
    text_ += '}';
  }
  open_slice(place.thread, name, start - origin_, end - start);
  if (place.launcher != 0) add_arrow(R"(,"flow_in":true,"bind_id":)");
  add_arguments(span);
  text_ += '}';
}

void TraceEvents::open_slice(std::uint64_t thread, std::string_view name, std::uint64_t start,
                             std::uint64_t length) {
  text_ += ",\n{\"ph\":\"X\",\"pid\":";
  add_number(process_);
  text_ += R"(,"tid":)";
  add_number(thread);
  text_ += R"(,"name":)";
  add_string(name);
  text_ += R"(,"ts":)";
  add_microseconds(start);
  text_ += R"(,"dur":)";
  add_microseconds(length);
}

void TraceEvents::add_arguments(std::string_view span) {
  text_ += R"(,"args":{)";
  bool first = true;
  ProtoReader::each(span, kAttributes, [&](std::string_view pair) {
    const std::string_view key = ProtoReader::find(pair, kKey);
    if (std::ranges::find(kShownInTrackNames, key) != kShownInTrackNames.end()) return;
    if (!std::exchange(first, false)) text_ += ',';
    add_string(key);
    text_ += ':';
    const std::string_view value = ProtoReader::find(pair, kValue);
    if (const std::string_view array = ProtoReader::find(value, kArray); !array.empty()) {
      add_array(array);
    } else {
      add_scalar(value);
    }
  });
  text_ += '}';
}

void TraceEvents::add_array(std::string_view array) {
  text_ += '[';
  bool first = true;
  ProtoReader::each(array, kItems, [&](std::string_view item) {
    if (!std::exchange(first, false)) text_ += ',';
    add_scalar(item);
  });
  text_ += ']';
}

void TraceEvents::add_scalar(std::string_view value) {
  ProtoField last;
  ProtoReader::each(value, [&](const ProtoField& field) { last = field; });
  const auto real = std::bit_cast<double>(last.number);
  if (last.id == kString) {
    add_string(last.bytes);
  } else if (last.id == kBool) {
    text_ += last.number != 0 ? "true" : "false";
  } else if (last.id == kInt) {
    add_number(static_cast<std::int64_t>(last.number));
  } else if (last.id == kDouble && std::isfinite(real)) {
    add_number(real);
  } else {
    text_ += "null";
  }
}

void TraceEvents::add_string(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  text_ += '"';
  while (true) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    text_ += text.substr(0, plain);
    if (plain == text.size()) break;
    const auto code = static_cast<unsigned char>(text[plain]);
    text_ += {'\\', 'u', '0', '0', kDigits[code / 16U], kDigits[code % 16U]};
    text.remove_prefix(plain + 1);
  }
  text_ += '"';
}

void TraceEvents::add_microseconds(std::uint64_t nanoseconds) {
  add_number(nanoseconds / 1000);
  const std::size_t point = text_.size();
  add_number(1000 + nanoseconds % 1000);  // For its leading zeros.
  text_[point] = '.';
}

template <class Number>
void TraceEvents::add_number(Number number) {
  std::array<char, 32> digits{};
  text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

}  // namespace otel_gpu::recording
