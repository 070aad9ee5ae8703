#include "lifecycle/span_limits.h"

#include <cstdint>

#include "model/schema.h"
#include "otlp/proto_writer.h"
#include "recording/proto_reader.h"

namespace otel_gpu::lifecycle {
namespace {

using recording::ProtoField;
using recording::ProtoReader;

// The SDK's default. With every hardware counter, a span of ours has far fewer.
constexpr std::size_t kEnoughAttributes = 128;

// Of opentelemetry-proto's trace.proto and common.proto.
namespace field {
constexpr unsigned kResourceSpans = 1, kScopeSpans = 2, kScope = 1, kScopeName = 1, kSpans = 2;
constexpr unsigned kAttributes = 9, kDroppedAttributes = 10, kLinks = 13, kDroppedLinks = 14;
constexpr unsigned kValue = 2, kString = 1, kArray = 5, kItems = 1;
}  // namespace field

std::string_view first_characters(std::string_view utf8, std::size_t count) {
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    const bool starts_character = (static_cast<std::uint8_t>(utf8[at]) & 0xC0U) != 0x80;
    if (starts_character && count-- == 0) return utf8.substr(0, at);
  }
  return utf8;
}

class Limiter {
 public:
  Limiter(const SpanLimits& limits, std::string& bytes) : limits_(limits), bytes_(bytes) {}

  void write_request(std::string_view request) {
    copy(request, field::kResourceSpans, [&](std::string_view of_resource) {
      copy(of_resource, field::kScopeSpans,
           [&](std::string_view of_scope) { write_scope(of_scope); });
    });
  }

 private:
  // Copies a message, and has `rewrite` write the content of each field `id`.
  template <class Rewrite>
  void copy(std::string_view message, unsigned id, Rewrite rewrite) {
    ProtoReader::each(message, [&](const ProtoField& field) {
      if (field.id == id) {
        out_.nested(id, [&] { rewrite(field.bytes); });
      } else {
        bytes_ += field.encoded;
      }
    });
  }

  void write_scope(std::string_view of_scope) {
    const std::string_view scope = ProtoReader::find(of_scope, field::kScope);
    if (ProtoReader::find(scope, field::kScopeName) == kScopeName) {
      copy(of_scope, field::kSpans, [&](std::string_view span) { write_span(span); });
    } else {
      bytes_ += of_scope;  // The program's own spans have been through its SDK.
    }
  }

  void write_span(std::string_view span) {
    std::size_t attributes = 0;
    std::size_t links = 0;
    ProtoReader::each(span, [&](const ProtoField& field) {
      if (field.id == field::kAttributes) {
        if (++attributes <= limits_.attributes) write_attribute(field);
      } else if (field.id != field::kLinks || ++links <= limits_.links) {
        bytes_ += field.encoded;
      }
    });
    if (attributes > limits_.attributes)
      out_.varint(field::kDroppedAttributes, attributes - limits_.attributes);
    if (links > limits_.links) out_.varint(field::kDroppedLinks, links - limits_.links);
  }

  void write_attribute(const ProtoField& attribute) {
    if (attribute.bytes.size() <= limits_.value_length) {
      bytes_ += attribute.encoded;
      return;
    }
    out_.nested(field::kAttributes, [&] {
      copy(attribute.bytes, field::kValue, [&](std::string_view value) { write_value(value); });
    });
  }

  void write_value(std::string_view value) {
    if (ProtoReader::find(value, field::kArray).empty()) return write_single_value(value);
    copy(value, field::kArray, [&](std::string_view array) {
      copy(array, field::kItems, [&](std::string_view item) { write_single_value(item); });
    });
  }

  void write_single_value(std::string_view value) {
    copy(value, field::kString,
         [&](std::string_view text) { bytes_ += first_characters(text, limits_.value_length); });
  }

  const SpanLimits& limits_;
  std::string& bytes_;
  otlp::ProtoWriter out_{bytes_};
};

}  // namespace

bool SpanLimits::may_change(const otlp::Request& request) const {
  return attributes < kEnoughAttributes || value_length != kNone || links < request.most_links;
}

std::string limit_spans(std::string_view request, const SpanLimits& limits) {
  std::string limited;
  limited.reserve(request.size());
  Limiter(limits, limited).write_request(request);
  return limited;
}

}  // namespace otel_gpu::lifecycle
