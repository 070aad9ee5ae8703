#include "sources/rocm/decoder.h"

#include <algorithm>
#include <map>

namespace otel_gpu::rocm {
namespace {

KernelShape shape_of(const Dispatch& dispatch, const Kernel& kernel) {
  KernelShape shape{.block = dispatch.workgroup,
                    .registers = kernel.registers,
                    .shared_memory = dispatch.group_bytes,
                    .local_memory = dispatch.private_bytes};
  for (std::size_t axis = 0; axis < shape.grid.size(); ++axis) {
    const std::uint32_t items = dispatch.grid[axis];
    const std::uint32_t block = std::max(shape.block[axis], 1U);
    shape.grid[axis] = items / block + (items % block != 0 ? 1 : 0);
  }
  return shape;
}

// Null stands for the host.
Direction direction_of(const Device* from, const Device* to) {
  if (from == nullptr) return to != nullptr ? Direction::host_to_device : Direction::host_to_host;
  if (to == nullptr) return Direction::device_to_host;
  return from == to ? Direction::device_to_device : Direction::peer_to_peer;
}

Trigger trigger_of(Operation operation) {
  switch (operation) {
    case kByPrefetch:
      return Trigger::prefetch;
    case kByGpuFault:
      return Trigger::gpu_page_fault;
    case kByCpuFault:
      return Trigger::cpu_page_fault;
    case kByEviction:
      return Trigger::eviction;
    default:
      return Trigger::unknown;
  }
}

}  // namespace

void Decoder::decode(const Note& note, EventSink& sink) {
  std::visit([&](const auto& content) { read(content, sink); }, note);
}

void Decoder::read(const Launched& launched, EventSink& /*sink*/) {
  in_flight_.add(launched);
  if (launched.ticket < kCopyTicket) use(agents_.gpu(launched.agent));
}

void Decoder::read(const Described& described, EventSink& /*sink*/) {
  in_flight_.describe(described);
}

void Decoder::read(const KernelEnded& ended, EventSink& sink) {
  const auto entry = in_flight_.take(ended.ticket);
  if (!entry) return;
  const Dispatch& dispatch = ended.dispatch;
  const Intent& intent = entry->launched.intent;
  Names& names = sink.names();
  const Kernel& kernel = kernels_.at(dispatch.kernel, names);
  Event event = event_on(agents_.gpu(dispatch.agent), dispatch.start, dispatch.end);
  event.stream = static_cast<std::uint32_t>(dispatch.queue);
  event.graph = number_of(intent.graph);
  if (const auto& description = entry->description) {
    event.name = names.collective(description->kind, collective_library::kRccl, true);
    event.bytes = description->bytes;
    event.collective = {description, &description->collective};
  } else if (kernel.copies_or_fills && intent.type != OperationType::kernel) {
    event.name = intent.type == OperationType::memset ? names.fill() : names.copy(intent.direction);
    event.bytes = intent.bytes;
  } else {
    event.name = kernel.name;
    event.shape = shape_of(dispatch, kernel);
  }
  sink.add(event, entry->launched.launch);
}

void Decoder::read(const CopyEnded& ended, EventSink& sink) {
  const auto entry = in_flight_.take(ended.ticket);
  if (!entry) return;
  const Device* from = agents_.gpu(ended.copy.from);
  const Device* to = agents_.gpu(ended.copy.to);
  // The runtime may name a GPU as the owner of host memory, so the call knows best. But HIP's
  // "device to device" covers two devices too.
  Direction direction = entry->launched.intent.direction;
  // And the SDK names the one GPU as both ends of a 2D or 3D copy, whichever way that goes.
  const bool unsaid = from != nullptr && from == to;
  if (direction != Direction::host_to_device && direction != Direction::device_to_host && !unsaid)
    direction = direction_of(from, to);
  Event event = event_on(use(from != nullptr ? from : to), ended.copy.start, ended.copy.end);
  event.name = sink.names().copy(direction);
  event.bytes = ended.copy.bytes;
  event.graph = number_of(entry->launched.intent.graph);
  sink.add(event, entry->launched.launch);
}

// The SDK does not say which device a wait is for.
void Decoder::read(const HostCall& call, EventSink& sink) {
  const bool placed = call.type == OperationType::sync && only_device_ != nullptr;
  sink.add({.name = sink.names().other(call.type, call.name),
            .device = placed ? only_device_ : host(),
            .start = call.launch.time,
            .end = call.end},
           call.launch);
}

void Decoder::read(const MemoryChanged& change, EventSink& sink) {
  std::optional<Allocation> allocation;
  if (change.freed) {
    allocation = sink.allocations().remove(change.address, change.launch.time);
  } else if (const Device* device = agents_.gpu(change.agent)) {
    allocation = {.device = device, .bytes = change.bytes, .time = change.end};
    sink.allocations().add(change.address, *allocation);
  }
  if (!allocation || !change.captured) return;
  sink.add({.name = sink.names().allocation(change.freed),
            .device = allocation->device,
            .start = change.launch.time,
            .end = change.end,
            .bytes = allocation->bytes},
           change.launch);
}

// It is booked on the GPU that it reaches from the host, or else on the one that it leaves.
void Decoder::read(const MigrationRecord& record, EventSink& sink) {
  const Device* from = agents_.gpu(record.from);
  const Device* to = agents_.gpu(record.to);
  const Direction direction =
      from != nullptr && to != nullptr ? Direction::device_to_device : direction_of(from, to);
  Event event = event_on(from != nullptr ? from : to, record.common.start, record.common.end);
  event.name = sink.names().migration(direction, trigger_of(record.common.operation));
  event.bytes = record.end_address - record.first_address;
  sink.add(event, {});
}

void Decoder::read(const FaultRecord& record, EventSink& sink) {
  Event event = event_on(agents_.gpu(record.agent), record.common.start, record.common.end);
  event.name = sink.names().fault(Fault::gpu);
  sink.add(event, {});
}

// Times wrap rather than overflow, since they may be nonsense.
Event Decoder::event_on(const Device* device, std::uint64_t start, std::uint64_t end) {
  const auto offset = static_cast<std::uint64_t>(clock_offset_);
  return {.device = device != nullptr ? device : host(),
          .start = static_cast<Nanos>(start - offset),
          .end = static_cast<Nanos>(end - offset)};
}

const Device* Decoder::use(const Device* device) {
  if (device != nullptr && device != only_device_)
    only_device_ = only_device_ == nullptr ? device : host();
  return device;
}

std::uint32_t Decoder::number_of(const void* graph) {
  return graph == nullptr ? 0 : graphs_.try_emplace(graph, graphs_.size() + 1).first->second;
}

Decoder::Progress Decoder::end_poll(Nanos time, Nanos ends_lost_at, EventSink& sink) {
  Nanos reported_until = time;
  std::map<std::uint32_t, const Device*> devices;
  const std::size_t written_off =
      in_flight_.review(time, ends_lost_at, [&](const InFlight::Entry& entry) {
        const Launched& launched = entry.launched;
        reported_until = std::min(reported_until, launched.launch.time);
        const Device* device =
            launched.ticket < kCopyTicket ? agents_.gpu(launched.agent) : nullptr;
        if (device == nullptr) return;
        const Label& label = *kernels_.at(launched.kernel, sink.names()).name->label;
        const auto key = static_cast<std::uint32_t>(launched.agent);
        devices[key] = device;
        pending_.add_unfinished(key, launched.launch.time,
                                entry.description || label.type == OperationType::collective);
      });
  pending_.conclude(
      time, [&](std::uint32_t key, Nanos since) { sink.collective_pending(devices[key], since); });
  kernels_.forget_unloaded(reported_until, sink.names());
  return {.reported_until = reported_until, .written_off = written_off};
}

}  // namespace otel_gpu::rocm
