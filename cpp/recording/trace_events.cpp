#include "recording/trace_events.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/schema.h"
#include "recording/json_text.h"
#include "recording/span_fields.h"

namespace otel_gpu::recording {
namespace {

using namespace json_text;
using namespace span_fields;

constexpr std::array kShownInTrackNames{attribute::kDeviceId, attribute::kDeviceName,
                                        attribute::kDeviceIndex, attribute::kStreamId};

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
    add_number(text_, place.arrow);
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
  add_number(text_, process_);
  text_ += R"(,"tid":)";
  add_number(text_, thread);
  text_ += R"(,"name":)";
  add_string(text_, name);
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
    add_string(text_, key);
    text_ += ':';
    add_value(text_, ProtoReader::find(pair, kValue));
  });
  text_ += '}';
}

void TraceEvents::add_microseconds(std::uint64_t nanoseconds) {
  add_number(text_, nanoseconds / 1000);
  const std::size_t point = text_.size();
  add_number(text_, 1000 + nanoseconds % 1000);  // For its leading zeros.
  text_[point] = '.';
}

}  // namespace otel_gpu::recording
