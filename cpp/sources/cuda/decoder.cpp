#include "sources/cuda/decoder.h"

#include <concepts>

#include "sources/cuda/records.h"
#include "sources/cuda/unified_memory.h"

namespace otel_gpu::cuda {
namespace {

// Every field read here has the same place from CUPTI 12.0 to 13.5: releases only append.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using FillRecord = CUpti_ActivityMemset4;
using GraphRecord = CUpti_ActivityGraphTrace;

// Calls `use` with the record as its own type, if it is of work that was launched.
template <class Use>
void as_launched(const CUpti_Activity& record, CUpti_ActivityKind kind, Use use) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    use(reinterpret_cast<const KernelRecord&>(record));
  else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
    use(reinterpret_cast<const CopyRecord&>(record));
  else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
    use(reinterpret_cast<const PeerCopyRecord&>(record));
  else if (kind == CUPTI_ACTIVITY_KIND_MEMSET && is_programs_work(record, kind))
    use(reinterpret_cast<const FillRecord&>(record));
  else if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
    use(reinterpret_cast<const GraphRecord&>(record));
}

// Wraps rather than overflows, since a record's times may be nonsense.
Nanos on_our_clock(std::uint64_t time, Nanos clock_offset) {
  return static_cast<Nanos>(time - static_cast<std::uint64_t>(clock_offset));
}

std::uint32_t as_count(std::int32_t value) { return static_cast<std::uint32_t>(value); }

Direction direction_of(std::uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Direction::host_to_device;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return Direction::device_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return Direction::host_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return Direction::peer_to_peer;
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
      return Direction::unknown;
    default:
      return Direction::device_to_device;
  }
}

void describe(const KernelRecord& record, Names& names, Event& event) {
  event.name = names.kernel(record.name);
  event.shape = {
      .grid = {as_count(record.gridX), as_count(record.gridY), as_count(record.gridZ)},
      .block = {as_count(record.blockX), as_count(record.blockY), as_count(record.blockZ)},
      .registers = record.registersPerThread,
      .shared_memory = as_count(record.staticSharedMemory + record.dynamicSharedMemory)};
}

void describe(const FillRecord& record, Names& names, Event& event) {
  event.name = names.fill();
  event.bytes = record.bytes;
}

void describe(const GraphRecord& /*record*/, Names& names, Event& event) {
  event.name = names.other(OperationType::graph, "graph");
}

template <class Copy>
void describe(const Copy& record, Names& names, Event& event) {
  const Direction direction = direction_of(record.copyKind);
  event.name = names.copy(direction);
  event.bytes = record.bytes;
  if (direction != Direction::device_to_device && direction != Direction::peer_to_peer) {
    event.pageable = record.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                     record.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  }
}

const Name* name_of(const HostCall& call, Names& names) {
  switch (call.call) {
    case Call::sync_stream:
      return names.other(OperationType::sync, "sync stream");
    case Call::sync_event:
      return names.other(OperationType::sync, "sync event");
    case Call::sync_device:
      return names.other(OperationType::sync, "sync device");
    case Call::load_module:
      return names.module_load();
    default:
      return names.other(OperationType::call, call.api_name);
  }
}

}  // namespace

void Decoder::decode(const LaunchNote& note, EventSink& /*sink*/) { launches_.add(note); }

void Decoder::decode(const HostCall& call, EventSink& sink) {
  if (concerns_memory(call.call)) return memory_.decode(call, sink);
  sink.add({.name = name_of(call, sink.names()),
            .device = call.call == Call::other ? host() : devices_.at(call.device),
            .start = call.launch.time,
            .end = call.end},
           call.launch);
}

// No call on the host launched it, so it has no parent.
void Decoder::report_device_graph(const CUpti_Activity& record, Nanos clock_offset,
                                  EventSink& sink) {
  const auto& graph = reinterpret_cast<const CUpti_ActivityDeviceGraphTrace&>(record);
  if (graph.start == 0 || graph.end == 0) return losses_.add(Loss::unfinished);
  sink.add({.name = sink.names().other(OperationType::graph, "graph"),
            .device = devices_.at(graph.deviceId),
            .start = on_our_clock(graph.start, clock_offset),
            .end = on_our_clock(graph.end, clock_offset),
            .graph = graph.graphId},
           {});
}

void Decoder::report_loading(const CUpti_Activity& record, Nanos clock_offset, EventSink& sink) {
  const auto& overhead = reinterpret_cast<const CUpti_ActivityOverhead3&>(record);
  if (overhead.overheadKind != CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING &&
      overhead.overheadKind != CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING) {
    return;
  }
  // Outside a launch we cannot tell whose it is, and it is not worth a trace of its own.
  Launch launch = launches_.peek(overhead.correlationId);
  if (!launch.parent.known() && launch.parent.range == 0) launch.parent = kNotSampled;
  sink.add({.name = sink.names().module_load(),
            .device = host(),
            .start = on_our_clock(overhead.start, clock_offset),
            .end = on_our_clock(overhead.end, clock_offset)},
           launch);
}

void Decoder::decode(const CUpti_Activity& record, CUpti_ActivityKind kind, Nanos clock_offset,
                     EventSink& sink) {
  if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD) return report_loading(record, clock_offset, sink);
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE)
    return report_device_graph(record, clock_offset, sink);
  if (kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    as_launched(record, kind, [&](const auto& launched) { report(launched, clock_offset, sink); });
  } else if (auto event = decode_unified_memory(record, devices_, sink.names())) {
    event->start = on_our_clock(static_cast<std::uint64_t>(event->start), clock_offset);
    event->end = on_our_clock(static_cast<std::uint64_t>(event->end), clock_offset);
    sink.add(*event, {});
  }
}

template <class Record>
void Decoder::report(const Record& record, Nanos clock_offset, EventSink& sink) {
  const LaunchNote note = launches_.match(record.correlationId);
  const Launch& launch = note.launch;
  if (note.paused) return;
  // The work inside a conditional node names no launch, and CUPTI may write its records late, into
  // a buffer from the pause. A pause records no kernel, and nothing that started before it.
  if (paused_since_ != 0 && launch.time == 0 && !std::same_as<Record, KernelRecord> &&
      (record.start == 0 || on_our_clock(record.start, clock_offset) >= paused_since_)) {
    return;
  }
  missing_.record_arrived(note);
  // Whole graphs are recorded even while capture is off, as CUPTI cannot safely be switched.
  if (std::same_as<Record, GraphRecord> && launch.time == 0) return;
  if (record.start == 0 || record.end == 0) {
    losses_.add(Loss::unfinished);
    return;
  }
  Event event{.device = devices_.at(record.deviceId),
              .start = on_our_clock(record.start, clock_offset),
              .end = on_our_clock(record.end, clock_offset),
              .stream = std::uint32_t{record.streamId},
              .graph = record.graphId};
  describe(record, sink.names(), event);
  if constexpr (std::same_as<Record, KernelRecord>) {
    // A graph's node has no launch of its own, so it gets the answer for the last kernel of its
    // name.
    if (note.local_words != kUnknownWords) event.name->local_memory = 4 * note.local_words;
    event.shape.local_memory = event.name->local_memory;
    if (event.type() == OperationType::collective)
      nccl_.complete(record.correlationId, record.graphNodeId, sink.names(), event);
  }
  sink.add(event, launch);
}

void Decoder::inspect(const CUpti_Activity& record, CUpti_ActivityKind kind, Names& names) {
  as_launched(record, kind, [&]<class Record>(const Record& launched) {
    const Nanos launch_time = launched.end == 0 ? launches_.peek(launched.correlationId).time : 0;
    if (launch_time == 0) return;
    bool collective = false;
    if constexpr (std::same_as<Record, KernelRecord>) {
      collective = names.kernel(launched.name)->label->type == OperationType::collective;
    }
    pending_.add_unfinished(launched.deviceId, launch_time, collective);
  });
}

void Decoder::end_poll(Nanos reported_until, EventSink& sink) {
  pending_.conclude(now(), [&](std::uint32_t device, Nanos since) {
    sink.collective_pending(devices_.at(device), since);
  });
  launches_.expire(reported_until);
}

}  // namespace otel_gpu::cuda
