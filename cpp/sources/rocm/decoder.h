#pragma once

#include <cstdint>
#include <unordered_map>

#include "capture/source.h"
#include "sources/common/pending_collectives.h"
#include "sources/rocm/agents.h"
#include "sources/rocm/in_flight.h"
#include "sources/rocm/kernels.h"
#include "sources/rocm/notes.h"

namespace otel_gpu::rocm {

// Turns our notes on the SDK's callbacks into Events.
class Decoder {
 public:
  explicit Decoder(Agents& agents) : agents_(agents) {}

  // How far the SDK's clock is ahead of ours.
  void set_clock_offset(Nanos offset) { clock_offset_ = offset; }
  void decode(const Note& note, EventSink& sink);

  struct Progress {
    Nanos reported_until;
    std::size_t written_off;
  };
  // Everything that was noted before `time` has been decoded.
  Progress end_poll(Nanos time, Nanos ends_lost_at, EventSink& sink);
  std::size_t write_off_all() { return in_flight_.write_off_all(); }

 private:
  void read(const Launched& launched, EventSink& sink);
  void read(const Described& described, EventSink& sink);
  void read(const KernelEnded& ended, EventSink& sink);
  void read(const CopyEnded& ended, EventSink& sink);
  void read(const HostCall& call, EventSink& sink);
  void read(const MemoryChanged& change, EventSink& sink);
  void read(const MigrationRecord& record, EventSink& sink);
  void read(const FaultRecord& record, EventSink& sink);

  // With its times and the device that it is booked on.
  Event event_on(const Device* device, std::uint64_t start, std::uint64_t end);
  const Device* use(const Device* device);
  std::uint32_t number_of(const void* graph);

  Agents& agents_;
  Kernels kernels_;
  InFlight in_flight_;
  PendingCollectives pending_;
  std::unordered_map<const void*, std::uint32_t> graphs_;
  Nanos clock_offset_ = 0;
  const Device* only_device_ = nullptr;  // That the process has used; host() after a second.
};

}  // namespace otel_gpu::rocm
