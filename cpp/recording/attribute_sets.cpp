#include "recording/attribute_sets.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "model/schema.h"
#include "recording/json_text.h"
#include "recording/span_fields.h"

namespace otel_gpu::recording {
namespace {

using namespace span_fields;

// How a KeyValue with a double ends, before the double's own bytes: the tag and length of the
// value, and the tag of the double.
constexpr std::string_view kBeforeDouble = "\x12\x09\x21";
constexpr std::size_t kDoubleValueBytes = kBeforeDouble.size() + sizeof(double);

std::optional<float> measurement_in(std::string_view pair) {
  // Most attributes are ruled out by their last bytes, which saves parsing tens of millions.
  if (pair.size() < kDoubleValueBytes) return std::nullopt;
  const std::string_view tail = pair.substr(pair.size() - kDoubleValueBytes);
  if (!tail.starts_with(kBeforeDouble) || ProtoReader::find(pair, kValue) != tail.substr(2) ||
      !ProtoReader::find(pair, kKey).starts_with(kAttributePrefix))
    return std::nullopt;
  double value = 0;
  std::memcpy(&value, &tail[kBeforeDouble.size()], sizeof value);
  if (std::abs(value) > std::numeric_limits<float>::max()) return std::nullopt;
  return static_cast<float>(value);
}

}  // namespace

AttributeSets::Entry AttributeSets::add(std::string_view span) {
  const auto first = static_cast<std::uint32_t>(measurements_.size());
  identity_.clear();
  ProtoReader::each(span, [&](const ProtoField& field) {
    if (field.id != kAttributes) return;
    std::string_view shared = field.encoded;
    if (const auto measurement = measurement_in(field.bytes)) {
      measurements_.push_back(*measurement);
      shared.remove_suffix(sizeof(double));
    }
    identity_ += shared;
  });
  if (const auto known = lines_by_identity_.find(identity_); known != lines_by_identity_.end())
    return {.line = known->second, .first_measurement = first};
  if (room_ == 0) {
    measurements_.resize(first);
    return {.line = 0, .first_measurement = first};
  }
  add_line(span);
  const auto line = static_cast<std::uint32_t>(lines_by_identity_.size() + 1);
  lines_by_identity_.emplace(identity_, line);
  return {.line = line, .first_measurement = first};
}

std::string AttributeSets::take_lines() { return std::exchange(new_lines_, {}); }

void AttributeSets::add_line(std::string_view span) {
  const std::size_t before = new_lines_.size();
  new_lines_ += '[';
  bool first = true;
  ProtoReader::each(span, kAttributes, [&](std::string_view pair) {
    new_lines_ += std::exchange(first, false) ? "[" : ",[";
    json_text::add_string(new_lines_, ProtoReader::find(pair, kKey));
    if (!measurement_in(pair)) {
      new_lines_ += ',';
      json_text::add_value(new_lines_, ProtoReader::find(pair, kValue));
    }
    new_lines_ += ']';
  });
  new_lines_ += "]\n";
  room_ -= std::min(room_, new_lines_.size() - before);
}

}  // namespace otel_gpu::recording
