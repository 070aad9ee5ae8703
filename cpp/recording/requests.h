#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "otlp/proto_writer.h"
#include "recording/proto_reader.h"

// The envelope of an encoded OTLP request, which is the same for spans and metrics.
namespace otel_gpu::recording {

enum class Signal : std::uint8_t { traces, metrics };

// Where a group of spans or metrics comes from. Both are encoded.
struct Origin {
  std::string_view resource;
  std::string_view scope;

  [[nodiscard]] std::string_view scope_name() const { return ProtoReader::find(scope, 1); }
};

namespace envelope {
inline constexpr unsigned kOfResource = 1, kResource = 1, kOfScope = 2, kScope = 1, kItem = 2;
}

// Calls `visit` with the origin and the bytes of each span or metric.
template <class Visit>
void each_item(std::string_view request, Visit visit) {
  using namespace envelope;
  ProtoReader::each(request, kOfResource, [&](auto of_resource) {
    const std::string_view resource = ProtoReader::find(of_resource, kResource);
    ProtoReader::each(of_resource, kOfScope, [&](auto of_scope) {
      const Origin origin{.resource = resource, .scope = ProtoReader::find(of_scope, kScope)};
      ProtoReader::each(of_scope, kItem, [&](auto item) { visit(origin, item); });
    });
  });
}

// Adds a group to a request. `items` are encoded as fields, with their tags.
void append_group(std::string& request, const Origin& origin, std::string_view items);
std::string scope_named(std::string_view name);

// The parts of an encoded metric.
struct MetricView {
  static constexpr unsigned kName = 1, kGauge = 5, kSum = 7, kExponential = 10, kPoint = 1;

  explicit MetricView(std::string_view metric);

  template <class Visit>
  void each_point(Visit visit) const {
    ProtoReader::each(data, kPoint, visit);
  }

  std::string_view name;
  std::string_view data;
};

// Of spans, or of metrics' points.
struct ItemCount {
  std::uint64_t all = 0;
  std::uint64_t of_the_tracer = 0;
};
ItemCount count_items(Signal signal, std::string_view request);

// The same spans, in requests of about `size` bytes.
std::vector<std::string> split_spans(std::string_view request, std::size_t size);

}  // namespace otel_gpu::recording
