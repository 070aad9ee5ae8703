#include "replay/events.h"

#include <algorithm>
#include <memory>

#include "model/sites.h"

namespace otel_gpu::replay {
namespace {

std::size_t place(std::int32_t value) { return static_cast<std::size_t>(value); }

}  // namespace

Events::Events(const Trace& trace) : trace_(trace) {
  for (const Kind& kind : trace.kinds) names_by_kind_.push_back(name_of(kind));
  for (const Operator& each : trace.operators)
    sites_.push_back(intern_site({.operation = each.name, .module = each.module}));
}

const Name* Events::name_of(const Kind& kind) {
  switch (kind.type) {
    case OperationType::kernel:
      break;
    case OperationType::memcpy:
      return names_.copy(kind.direction);
    case OperationType::memset:
      return names_.fill();
    case OperationType::migration:
      return names_.migration(kind.direction, kind.trigger);
    case OperationType::page_fault:
      return names_.fault(kind.fault);
    default:
      return names_.other(kind.type, kind.name);
  }
  const Name* kernel = names_.kernel(kind.name.c_str());
  if (!kind.collective && kernel->label->type != OperationType::collective) return kernel;
  const Name* collective = names_.collective(
      kind.collective.value_or(kernel->label->collective),
      trace_.is_amd ? collective_library::kRccl : collective_library::kNccl, true);
  return &collective_names_.emplace_back(Name{.label = collective->label, .full = kernel->full});
}

LaunchedEvent Events::of(const OperationRow& row) const {
  const Kind& kind = trace_.kinds.at(place(row.kind));
  Event event{.name = names_by_kind_[place(row.kind)],
              .device = row.device < 0 ? host() : &trace_.devices.at(place(row.device)),
              .start = row.start,
              .end = row.end,
              .bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(row.bytes, 0)),
              .pageable = kind.pageable,
              .shape = kind.shape};
  if (row.stream >= 0) event.stream = row.stream;
  if (event.is_paging()) event.count = static_cast<std::uint32_t>(std::max(row.number, 1));
  if (kind.group) {
    Collective collective = *kind.group;
    collective.data_type = kind.data_type;
    collective.sequence_of = event.label().collective;
    if (row.number >= 0) collective.sequence = row.number;
    event.collective = std::make_shared<const Collective>(collective);
  }
  return {.event = std::move(event),
          .launch = {.parent = {.trace = {}, .range = range_id(row.range)},
                     .time = row.launched,
                     .site = row.site < 0 ? 0 : sites_.at(place(row.site))}};
}

}  // namespace otel_gpu::replay
