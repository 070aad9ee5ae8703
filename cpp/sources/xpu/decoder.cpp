#include "sources/xpu/decoder.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

namespace otel_gpu::xpu {
namespace {

using Kind = Note::Kind;

// Beyond this, a launch that PTI may have dropped no longer keeps spans open.
constexpr Nanos kAwaitedFor = 60 * kSecond;
constexpr std::size_t kMostAwaited = 1 << 19;

bool is_on_device(pti::Memory memory) { return memory >= pti::Memory::device; }

Direction direction_of(const pti::CopyRecord& copy) {
  if (is_on_device(copy.from))
    return is_on_device(copy.to) ? Direction::device_to_device : Direction::device_to_host;
  return is_on_device(copy.to) ? Direction::host_to_device : Direction::host_to_host;
}

// PTI gives an operation whose times it could not read those of its submission.
bool is_timed(const pti::Times& times) {
  return times.start != 0 && times.end != 0 && times.end != times.submit;
}

Event host_event(const Name* name, const Device* device, const Note& note,
                 std::uint64_t bytes = 0) {
  return {
      .name = name, .device = device, .start = note.launch.time, .end = note.end, .bytes = bytes};
}

}  // namespace

void Decoder::begin_poll(Nanos time) {
  time_ = time;
  clock_.update();
}

void Decoder::decode(const Note& note, EventSink& sink) {
  Names& names = sink.names();
  switch (note.kind) {
    case Kind::launched:
      if (awaited_.size() == kMostAwaited) return losses_.add(Loss::buffer_full);
      awaited_[note.number] = note;
      return;
    case Kind::appended:
    case Kind::closed:
    case Kind::emptied:
    case Kind::submitted:
      return lists_.add(note);
    case Kind::stream_wait:
    case Kind::event_wait:
    case Kind::device_wait:
      return time_wait(note, sink);
    case Kind::allocated:
    case Kind::freed:
    case Kind::context_destroyed:
      return track_memory(note, sink);
    case Kind::module_loaded:
      return sink.add(host_event(names.module_load(), devices_.of(note.device), note), note.launch);
    case Kind::call:
      const Name* name = names.other(OperationType::call, static_cast<const char*>(note.subject));
      return sink.add(host_event(name, host(), note), note.launch);
  }
}

// A wait on an event or a fence names no device, so its note has the one that the thread last used.
void Decoder::time_wait(const Note& note, EventSink& sink) {
  const Device* device = note.device != nullptr ? devices_.of(note.device) : last_device_;
  std::string_view name = note.kind == Kind::event_wait ? "sync event" : "sync device";
  if (note.kind == Kind::stream_wait) {
    name = "sync stream";
    if (const auto stream = streams_.find(note.subject); stream != streams_.end())
      device = stream->second.device;
  }
  if (device == nullptr) return;
  sink.add(host_event(sink.names().other(OperationType::sync, name), device, note), note.launch);
}

void Decoder::track_memory(const Note& note, EventSink& sink) {
  if (note.kind == Kind::context_destroyed) return sink.allocations().remove_all_of(note.list);
  const auto address = reinterpret_cast<std::uintptr_t>(note.subject);
  const bool freed = note.kind == Kind::freed;
  std::optional<Allocation> memory;
  if (freed) {
    memory = sink.allocations().remove(address, note.launch.time);
  } else {
    memory = {.device = devices_.of(note.device),
              .bytes = note.number,
              .time = note.end,
              .owner = note.list};
    sink.allocations().add(address, *memory);
  }
  if (!memory || !note.captured) return;
  sink.add(host_event(sink.names().allocation(freed), memory->device, note, memory->bytes),
           note.launch);
}

void Decoder::decode(const Record& record, EventSink& sink) {
  switch (record.kind()) {
    case pti::Kind::kernel:
      return join(record.as<pti::KernelRecord>(), sink);
    case pti::Kind::copy:
      return join(record.as<pti::CopyRecord>(), sink);
    case pti::Kind::peer_copy:
      return join(record.as<pti::PeerCopyRecord>(), sink);
    case pti::Kind::fill:
      return join(record.as<pti::FillRecord>(), sink);
    default:
      return;
  }
}

// A record with no note is of a launch that was not captured, or whose loss is counted.
template <class Layout>
void Decoder::join(const Layout& record, EventSink& sink) {
  const pti::Times& times = record.times;
  if (const std::optional<Note> note = awaited_.take(record.id))
    return report(record, *note, note->launch, clock_.offset_of(times.append, note->launch.time),
                  sink);
  if (times.append == times.submit) return;
  const Nanos offset = clock_.offset_of(times.end, time_);
  const auto* submission = lists_.claim(record.queue, static_cast<Nanos>(times.submit) - offset);
  if (submission == nullptr || !submission->note.captured) return;
  const Note* operation = lists_.find(record.id);
  report(record, operation != nullptr ? *operation : submission->note, submission->note.launch,
         offset, sink);
}

template <class Layout>
void Decoder::report(const Layout& record, const Note& operation, Launch launch, Nanos offset,
                     EventSink& sink) {
  const pti::Times& times = record.times;
  if (!is_timed(times)) return losses_.add(Loss::invalid_time);
  const auto ours = [&](std::uint64_t time) { return static_cast<Nanos>(time) - offset; };

  Stream& stream =
      streams_.try_emplace(record.queue, Stream{static_cast<std::uint32_t>(streams_.size())})
          .first->second;
  if (std::exchange(stream.handle, operation.device) != operation.device)
    stream.device = devices_.of(operation.device);
  last_device_ = stream.device;

  Event event{.device = stream.device,
              .start = ours(times.start),
              .end = ours(times.end),
              .stream = stream.id};
  if (times.append != 0) event.submit_delay = static_cast<Nanos>(times.submit - times.append);
  Names& names = sink.names();
  if constexpr (std::is_same_v<Layout, pti::KernelRecord>) {
    event.name = kernel_name(operation.subject, record.name, names);
    event.shape = {.grid = operation.grid, .block = operation.block};
  } else {
    event.bytes = record.bytes;
  }
  if constexpr (std::is_same_v<Layout, pti::FillRecord>) event.name = names.fill();
  if constexpr (std::is_same_v<Layout, pti::PeerCopyRecord>)
    event.name = names.copy(Direction::peer_to_peer);
  if constexpr (std::is_same_v<Layout, pti::CopyRecord>) {
    event.name = names.copy(direction_of(record));
    event.pageable = std::min(record.from, record.to) == pti::Memory::pageable;
  }
  launch.time = ours(times.submit);
  sink.add(event, launch);
}

const Name* Decoder::kernel_name(const void* kernel, const char* symbol, Names& names) {
  if (symbol == nullptr) symbol = "";
  auto& kernels = kernels_.valid_for(names);
  KnownKernel& known = kernels[reinterpret_cast<std::uintptr_t>(kernel) % kernels.size()];
  if (known.name == nullptr || std::strcmp(known.symbol.c_str(), symbol) != 0)
    known = {.symbol = symbol, .name = names.kernel(symbol)};
  return known.name;
}

Nanos Decoder::end_poll() {
  Nanos oldest = lists_.settle(time_);
  const auto overdue = [&](const Note& note) { return time_ - note.launch.time >= kAwaitedFor; };
  if (awaited_.size() > kMostAwaited / 2) {  // Or records that PTI dropped would use up the room.
    losses_.add(Loss::unfinished, awaited_.erase_if(overdue));
  }
  awaits_records_ = oldest < time_ || awaited_.size() != 0;
  for (const Note& note : awaited_.values()) {
    if (!overdue(note)) oldest = std::min(oldest, note.launch.time);
  }
  return oldest;
}

void Decoder::abandon(Loss reason) {
  losses_.add(reason, std::exchange(awaited_, {}).size());
  lists_.abandon(reason);
}

}  // namespace otel_gpu::xpu
