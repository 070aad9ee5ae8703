#pragma once

#include "capture/source.h"
#include "model/losses.h"
#include "sources/common/pending_collectives.h"
#include "sources/cuda/calls.h"
#include "sources/cuda/devices.h"
#include "sources/cuda/launch_table.h"
#include "sources/cuda/memory.h"
#include "sources/cuda/missing_records.h"
#include "sources/nccl/kernels.h"

namespace otel_gpu::cuda {

// Turns CUPTI's records, and our notes on driver calls, into Events.
class Decoder {
 public:
  Decoder(const Driver& driver, const Cupti& cupti, const AcceptedLaunches& accepted,
          nccl::Kernels& nccl, Losses& losses)
      : devices_(driver, cupti), missing_(launches_, accepted), nccl_(nccl), losses_(losses) {}

  void decode(const LaunchNote& note, EventSink& sink);
  void decode(const HostCall& call, EventSink& sink);
  void decode(const CUpti_Activity& record, CUpti_ActivityKind kind, Nanos clock_offset,
              EventSink& sink);
  // For a record in a buffer that CUPTI still holds.
  void inspect(const CUpti_Activity& record, CUpti_ActivityKind kind, Names& names);
  void end_poll(Nanos reported_until, EventSink& sink);

  // That of the buffer which the next records are from.
  void set_paused_since(Nanos time) { paused_since_ = time; }

  MissingRecords& missing() { return missing_; }

 private:
  template <class Record>
  void report(const Record& record, Nanos clock_offset, EventSink& sink);

  void report_device_graph(const CUpti_Activity& record, Nanos clock_offset, EventSink& sink);
  void report_loading(const CUpti_Activity& record, Nanos clock_offset, EventSink& sink);

  Devices devices_;
  Memory memory_{devices_};
  LaunchTable launches_;
  MissingRecords missing_;
  PendingCollectives pending_;
  nccl::Kernels& nccl_;
  Losses& losses_;
  Nanos paused_since_ = 0;
};

}  // namespace otel_gpu::cuda
