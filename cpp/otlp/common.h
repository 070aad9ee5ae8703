#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

#include "model/parent.h"
#include "model/schema.h"
#include "otlp/proto_writer.h"

// Field numbers are those of opentelemetry-proto's common.proto, trace.proto and metrics.proto.
namespace otel_gpu::otlp {

// gRPC refuses 4 MiB. A request is cut once it passes this, which leaves room for any resource.
inline constexpr std::size_t kRequestBytes = 1 << 20;

// Writes key-value pairs into one repeated field.
class Attributes {
 public:
  Attributes(ProtoWriter& out, unsigned field) : out_(out), field_(field) {}

  template <class Value>
  void add(std::string_view key, const Value& value) {
    out_.nested(field_, [&] {
      out_.bytes(kKey, key);
      out_.nested(kValue, [&] { any_value(value); });
    });
  }

 private:
  static constexpr unsigned kKey = 1, kValue = 2;
  static constexpr unsigned kString = 1, kBool = 2, kInt = 3, kDouble = 4, kArray = 5, kItem = 1;

  template <class Value>
  void any_value(const Value& value) {
    if constexpr (std::convertible_to<Value, std::string_view>) {
      out_.bytes(kString, value);
    } else if constexpr (std::same_as<Value, bool>) {
      out_.varint(kBool, value ? 1 : 0);
    } else if constexpr (std::integral<Value>) {
      out_.varint(kInt, static_cast<std::uint64_t>(value));
    } else if constexpr (std::floating_point<Value>) {
      out_.fixed64(kDouble, value);
    } else {
      out_.nested(kArray, [&] {
        for (const auto& item : value) out_.nested(kItem, [&] { any_value(item); });
      });
    }
  }

  ProtoWriter& out_;
  unsigned field_;
};

inline void write_id(ProtoWriter& out, unsigned field, SpanId id) {
  out.nested(field, [&] { out.raw(__builtin_bswap64(id)); });
}

inline void write_id(ProtoWriter& out, unsigned field, TraceId id) {
  out.nested(field, [&] {
    out.raw(__builtin_bswap64(id.high));
    out.raw(__builtin_bswap64(id.low));
  });
}

// The field of ScopeSpans and of ScopeMetrics that holds their items.
inline constexpr unsigned kScopeItem = 2;

// A whole export request around encoded items. Traces and metrics have the same envelope.
inline std::string make_request(std::string_view resource, std::string_view items) {
  constexpr unsigned kResourceData = 1, kResource = 1, kScopeData = 2, kScope = 1;
  constexpr unsigned kName = 1, kVersion = 2;
  std::string request;
  request.reserve(resource.size() + items.size() + 64);
  ProtoWriter out(request);
  out.nested(kResourceData, [&] {
    out.bytes(kResource, resource);
    out.nested(kScopeData, [&] {
      out.nested(kScope, [&] {
        out.bytes(kName, kScopeName);
        out.bytes(kVersion, OTEL_GPU_VERSION);
      });
      request += items;
    });
  });
  return request;
}

}  // namespace otel_gpu::otlp
