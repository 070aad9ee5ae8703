#include "sources/cuda/cuda_source.h"

#include <utility>

#include "base/log.h"
#include "sources/cuda/attach.h"
#include "sources/cuda/other_profilers.h"

namespace otel_gpu::cuda {
namespace {

// These are never switched off, and have no launch that would tell whether capture was on.
bool comes_in_a_pause_too(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER ||
         kind == CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE;
}

}  // namespace

CudaSource::CudaSource(const Driver& driver, const Cupti& cupti, Tracer& tracer, bool whole_graphs)
    : driver_(driver),
      cupti_(cupti),
      whole_graphs_(whole_graphs),
      losses_(tracer.losses()),
      subscriber_(driver_, cupti_, tracer),
      activity_(cupti_, tracer, subscriber_, whole_graphs),
      nccl_(tracer, [this] { subscriber_.watch_graph_nodes(); }),
      decoder_(driver, cupti, subscriber_.accepted(), nccl_, tracer.losses()) {
  redirect_other_profilers(cupti_, subscriber_.subscription(), activity_);
}

void CudaSource::set_capturing(bool capturing) {
  capturing_ = capturing;
  if (capturing) captured_lately_ = true;
  // Callbacks enclose the records, so that no record lacks its launch.
  if (capturing) subscriber_.set_capturing(true);
  const CUptiResult result = activity_.set_capturing(capturing);
  if (result != CUPTI_SUCCESS) report_failure(cupti_.explain(result));
  if (!capturing || result != CUPTI_SUCCESS) subscriber_.set_capturing(false);
}

Nanos CudaSource::poll(EventSink& sink) {
  if (!unified_memory_ && driver_.initialised())
    unified_memory_ = activity_.enable_unified_memory();
  if (unified_memory_)
    sink.set_status(feature::kUnifiedMemory,
                    *unified_memory_ ? feature_status::kOn : feature_status::kUnavailable);
  const Nanos reported_until = report(activity_.harvest(false), sink);
  report_gaps(reported_until, false, sink);
  return reported_until;
}

void CudaSource::abandon(EventSink& sink) {
  report_gaps(report(activity_.harvest(true), sink), true, sink);
}

Nanos CudaSource::report(Activity::Harvest harvest, EventSink& sink) {
  // After the harvest, so that the notes on each of its launches are in by now.
  subscriber_.drain([&](const auto& note) { decoder_.decode(note, sink); });
  nccl_.catch_up(harvest.reported_until);

  losses_.add(Loss::buffer_full, harvest.dropped);
  decoder_.missing().counted_already(harvest.dropped);

  const bool captured = captured_lately_.exchange(capturing_);
  const Records& records = activity_.records();
  for (const auto& buffer : harvest.buffers) {
    decoder_.set_paused_since(buffer->paused_since);
    records.walk({buffer->bytes.data(), buffer->filled},
                 [&](const CUpti_Activity& record, CUpti_ActivityKind kind) {
                   if (!captured && comes_in_a_pause_too(kind)) return;
                   if (buffer->given_out < harvest.clock_stepped) {
                     // CUPTI has stretched its times over the step.
                     if (buffer->only_paused() || !is_programs_work(record, kind)) return;
                     losses_.add(Loss::invalid_time);
                     decoder_.missing().counted_already(1);
                   } else {
                     decoder_.decode(record, kind, harvest.clock_offset, sink);
                   }
                 });
  }
  activity_.buffers().recycle(std::move(harvest.buffers));

  // A flush fills in the times of what has finished, even in a buffer that it holds back.
  activity_.buffers().inspect_held(harvest.flushed, [&](const Buffer& buffer) {
    records.walk(buffer.bytes, [&](const CUpti_Activity& record, CUpti_ActivityKind kind) {
      decoder_.inspect(record, kind, sink.names());
    });
  });
  decoder_.end_poll(harvest.reported_until, sink);
  return harvest.reported_until;
}

void CudaSource::report_gaps(Nanos reported_until, bool last, EventSink& sink) {
  const std::uint64_t missing = decoder_.missing().count(reported_until, last);
  losses_.add(Loss::unrecorded, missing);
  if (const CUptiResult error = subscriber_.fatal_error(); error != CUPTI_SUCCESS) {
    sink.set_status(feature::kCuda, feature_status::kStopped);
    if (!std::exchange(warned_of_stop_, true))
      warn(std::string(
               "CUPTI has shut itself down, so later CUDA work is neither traced nor counted: ") +
           cupti_.explain(error).what());
  } else if (missing != 0 && !std::exchange(warned_of_missing_, true)) {
    warn(
        "CUPTI gave no record of some launches, which are counted as dropped; if it is older than "
        "this GPU, upgrade it");
  }

  const DeviceLaunches launched = subscriber_.device_launches();
  const bool graphs_recorded = whole_graphs_ && cupti_.enable_device_graphs != nullptr;
  if (!launched.kernels && (!launched.graphs || graphs_recorded)) return;
  sink.set_status(feature::kDeviceLaunches, feature_status::kUnavailable);
  if (!std::exchange(warned_of_device_launches_, true))
    warn(
        "this program has kernels that launch others from the device; CUPTI does not record those "
        "others, so the totals leave them out");
}

}  // namespace otel_gpu::cuda
