#include "recording/requests.h"

#include "model/schema.h"

namespace otel_gpu::recording {

using namespace envelope;

void append_group(std::string& request, const Origin& origin, std::string_view items) {
  otlp::ProtoWriter out(request);
  out.nested(kOfResource, [&] {
    out.bytes(kResource, origin.resource);
    out.nested(kOfScope, [&] {
      out.bytes(kScope, origin.scope);
      request += items;
    });
  });
}

std::string scope_named(std::string_view name) {
  std::string scope;
  otlp::ProtoWriter(scope).bytes(1, name);
  return scope;
}

MetricView::MetricView(std::string_view metric) {
  constexpr unsigned kSummary = 11;  // The last of the kinds of data.
  ProtoReader::each(metric, [&](const ProtoField& field) {
    if (field.id == kName) name = field.bytes;
    if (field.id >= kGauge && field.id <= kSummary) data = field.bytes;
  });
}

ItemCount count_items(Signal signal, std::string_view request) {
  ItemCount count;
  each_item(request, [&](const Origin& origin, std::string_view item) {
    const auto add = [&, ours = origin.scope_name() == kScopeName](std::string_view /*item*/) {
      ++count.all;
      if (ours) ++count.of_the_tracer;
    };
    signal == Signal::traces ? add(item) : MetricView(item).each_point(add);
  });
  return count;
}

std::vector<std::string> split_spans(std::string_view request, std::size_t size) {
  std::vector<std::string> pieces(1);
  Origin origin;
  std::string spans;
  const auto end_group = [&] {
    if (!spans.empty()) append_group(pieces.back(), origin, spans);
    spans.clear();
  };
  each_item(request, [&](const Origin& its_origin, std::string_view span) {
    const std::size_t filled = pieces.back().size() + spans.size();
    const bool full = filled != 0 && filled + span.size() > size;
    if (full || its_origin.scope != origin.scope || its_origin.resource != origin.resource)
      end_group();
    if (full) pieces.emplace_back();
    origin = its_origin;
    otlp::ProtoWriter(spans).bytes(kItem, span);
  });
  end_group();
  return pieces;
}

}  // namespace otel_gpu::recording
