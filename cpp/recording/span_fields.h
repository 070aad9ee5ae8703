#pragma once

#include <string_view>

#include "recording/proto_reader.h"

// For reading spans back. The numbers are those of opentelemetry-proto's trace.proto and
// common.proto.
namespace otel_gpu::recording::span_fields {

inline constexpr unsigned kSpanId = 2, kParentId = 4, kName = 5, kKind = 6, kStart = 7, kEnd = 8,
                          kAttributes = 9, kLinks = 13, kStatus = 15;
inline constexpr unsigned kStatusMessage = 2, kStatusCode = 3, kErrorCode = 2;
inline constexpr unsigned kKey = 1, kValue = 2;
inline constexpr unsigned kString = 1, kBool = 2, kInt = 3, kDouble = 4, kArray = 5, kItems = 1;

// Calls `visit` with each span's scope name and bytes.
template <class Visit>
void each_span(std::string_view request, Visit visit) {
  constexpr unsigned kResourceSpans = 1, kScopeSpans = 2, kScope = 1, kNameOfScope = 1, kSpans = 2;
  ProtoReader::each(request, kResourceSpans, [&](auto of_resource) {
    ProtoReader::each(of_resource, kScopeSpans, [&](auto of_scope) {
      const auto scope = ProtoReader::find(ProtoReader::find(of_scope, kScope), kNameOfScope);
      ProtoReader::each(of_scope, kSpans, [&](auto span) { visit(scope, span); });
    });
  });
}

}  // namespace otel_gpu::recording::span_fields
