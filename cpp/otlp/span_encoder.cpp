#include "otlp/span_encoder.h"

#include "model/schema.h"
#include "otlp/common.h"
#include "otlp/span_attributes.h"

namespace otel_gpu::otlp {
namespace {

namespace field {
constexpr unsigned kTraceId = 1, kSpanId = 2, kTraceState = 3, kParentSpanId = 4, kName = 5,
                   kKind = 6, kStart = 7, kEnd = 8, kAttributes = 9, kLinks = 13, kFlags = 16;
}  // namespace field

constexpr unsigned kKindInternal = 1;
constexpr std::uint32_t kSampledFlag = 1;

void write_trace(ProtoWriter& out, TraceId trace, const TraceState& state) {
  write_id(out, field::kTraceId, trace);
  if (state) out.bytes(field::kTraceState, *state);
  out.varint(field::kKind, kKindInternal);
  out.fixed32(field::kFlags, kSampledFlag);
}

void write_identity(ProtoWriter& out, SpanId id, std::string_view name, Nanos start, Nanos end) {
  write_id(out, field::kSpanId, id);
  out.bytes(field::kName, name);
  out.fixed64(field::kStart, start);
  out.fixed64(field::kEnd, end);
}

void write_link(ProtoWriter& out, const Link& link) {
  out.nested(field::kLinks, [&] {
    write_id(out, field::kTraceId, link.trace);
    write_id(out, field::kSpanId, link.span);
  });
}

class WorkEncoder {
 public:
  WorkEncoder(const WorkReport& work, Nanos wall_offset) : work_(work), wall_offset_(wall_offset) {
    // Every span of this work has these fields, so they are encoded once.
    ProtoWriter out(shared_fields_);
    write_trace(out, work.trace, work.trace_state);
    Attributes attributes(out, field::kAttributes);
    if (work.device->is_host()) return;
    attributes.add(attribute::kDeviceId, work.device->id);
    attributes.add(attribute::kDeviceName, work.device->name);
    attributes.add(attribute::kDeviceIndex, work.device->index);
  }

  std::vector<SpanChunk> encode() && {
    if (work_.placement != Placement::none) write_work();
    for (const Operation& operation : work_.operations) {
      const Event& event = operation.event;
      write_child(event.label().text, event.start, event.end,
                  [&](Attributes& attributes) { add_operation(attributes, operation); });
    }
    for (const Group& group : work_.roll_ups) write_roll_up(group);
    return std::move(chunks_);
  }

 private:
  template <class WriteRest>
  void write_span(SpanId id, std::string_view name, Nanos start, Nanos end, WriteRest write_rest) {
    if (chunks_.empty() || chunks_.back().bytes.size() >= kRequestBytes) chunks_.emplace_back();
    SpanChunk& chunk = chunks_.back();
    ProtoWriter out(chunk.bytes);
    out.nested(kScopeItem, [&] {
      chunk.bytes += shared_fields_;
      write_identity(out, id, name, start + wall_offset_, end + wall_offset_);
      Attributes attributes(out, field::kAttributes);
      write_rest(out, attributes);
    });
    ++chunk.count;
  }

  template <class AddAttributes>
  void write_child(std::string_view name, Nanos start, Nanos end, AddAttributes add_attributes) {
    write_span(new_span_id(), name, start, end, [&](ProtoWriter& out, Attributes& attributes) {
      write_id(out, field::kParentSpanId, work_.span);
      add_attributes(attributes);
    });
  }

  void write_work() {
    const std::optional<Split>& split = work_.split;
    write_span(work_.span, span_name::kWork, split ? split->start : work_.totals.start,
               split ? split->end : work_.totals.end,
               [&](ProtoWriter& out, Attributes& attributes) {
                 add_work(attributes, work_);
                 write_placement(out, attributes);
                 for (const Link& link : work_.links) write_link(out, link);
               });
    chunks_.back().most_links = work_.links.size() + 1;  // With the link to its parent.
  }

  void write_placement(ProtoWriter& out, Attributes& attributes) const {
    switch (work_.placement) {
      case Placement::child:
      case Placement::none:
        write_id(out, field::kParentSpanId, work_.parent.span);
        break;
      case Placement::continuation:
        write_link(out, work_.parent.link());
        break;
      case Placement::unattributed:
        attributes.add(attribute::kAttributed, false);
        if (work_.parent.ended) write_link(out, work_.parent.link());
        break;
    }
  }

  void write_roll_up(const Group& group) {
    const Totals& totals = group.totals;
    const std::string_view name =
        group.label != nullptr ? group.label->text : span_name::kMixedRollUp;
    write_child(name, totals.start, totals.end,
                [&](Attributes& attributes) { add_roll_up(attributes, group); });
  }

  const WorkReport& work_;
  Nanos wall_offset_;
  std::string shared_fields_;
  std::vector<SpanChunk> chunks_;
};

}  // namespace

std::vector<SpanChunk> encode_work(const WorkReport& work, Nanos wall_offset) {
  return WorkEncoder(work, wall_offset).encode();
}

SpanChunk encode_range(const RangeReport& range, Nanos wall_offset) {
  SpanChunk chunk{.bytes = {}, .count = 1, .most_links = 2};
  ProtoWriter out(chunk.bytes);
  out.nested(kScopeItem, [&] {
    write_trace(out, range.trace, range.trace_state);
    write_identity(out, range.span, range.name, range.start + wall_offset, range.end + wall_offset);
    if (range.parent != 0) write_id(out, field::kParentSpanId, range.parent);
    if (range.continues) write_link(out, *range.continues);
    Attributes attributes(out, field::kAttributes);
    add_range(attributes, range);
    if (range.ended_span) {
      attributes.add(attribute::kAttributed, false);
      write_link(out, *range.ended_span);
    }
  });
  return chunk;
}

}  // namespace otel_gpu::otlp
