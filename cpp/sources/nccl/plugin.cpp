// NCCL's profiler plugin, found through NCCL_PROFILER_PLUGIN. It says what each collective is; the
// kernel's record says when it ran. Handles are never freed memory, since NCCL may use one late.

#include <exception>
#include <optional>

#include "base/api.h"
#include "sources/nccl/abi.h"
#include "sources/nccl/communicator.h"
#include "sources/nccl/kernels.h"

namespace otel_gpu::nccl {
namespace {

std::string_view text(const char* text) { return text != nullptr ? text : ""; }

// A failure here would only make NCCL log a line, so we go on without the communicator.
Result initialise(void** context, std::uint64_t hash, int rank, int ranks) noexcept {
  try {
    *context = new Communicator(hash, rank, ranks);
    if (Kernels* kernels = Kernels::instance()) kernels->communicator_made();
  } catch (const std::exception&) {
    *context = nullptr;
  }
  return kSuccess;
}

// It reads the fields that NCCL's descriptions of calls have in common.
Call call_in(const auto& fields, std::optional<std::uint64_t> sequence = std::nullopt) {
  return {.kind = nccl_kind(text(fields.function)),
          .count = fields.count,
          .data_type = text(fields.data_type),
          .sequence = sequence};
}

void describe_kernel(const std::optional<Description>& description) noexcept {
  if (Kernels* kernels = Kernels::instance(); kernels != nullptr && description) {
    kernels->describe_last_launch(*description);
  }
}

// The handle of every group's event. That of an event around a launch is its communicator.
char group_handle = 0;

// Version 5 reports each call as it is made, captured ones too, and then most kernels' launches.
Result start_v5(void* context, void** handle, EventV5* event) noexcept {
  *handle = nullptr;
  Group& group = Kernels::group();
  if (event->type == kGroupApi) {
    group.start(event->group.depth, event->group.captured);
    *handle = &group_handle;
  }
  if (context == nullptr) return kSuccess;
  auto& communicator = *static_cast<Communicator*>(context);
  if (event->type == kCollApi) {
    group.add(communicator, event->collective.stream, call_in(event->collective));
  } else if (event->type == kP2pApi) {
    group.add(communicator, event->point_to_point.stream, call_in(event->point_to_point));
  } else if (event->type == kKernelLaunch) {
    Kernels::forget_last_launch();  // If capture is paused, we will not see this one.
    group.announce();
    *handle = context;
  }
  return kSuccess;
}

Result record_state_v5(void* handle, int state, void* /*arguments*/) noexcept {
  if (handle == &group_handle && state == kGroupEnding) {
    const Kernels* kernels = Kernels::instance();
    Kernels::group().end(kernels != nullptr && kernels->sees_launches());
  }
  return kSuccess;
}

Result stop_v5(void* handle) noexcept {
  if (handle == &group_handle) {
    Kernels::group().stop();
  } else if (handle != nullptr) {
    describe_kernel(Kernels::group().finish_announced(*static_cast<Communicator*>(handle)));
  }
  return kSuccess;
}

// Version 4 reports a kernel's calls just after its launch, or from a callback on another thread,
// where we cannot tell which kernel is meant.
Result start_v4(void* context, void** handle, EventV4* event) noexcept {
  *handle = event->type == kGroup && Kernels::just_launched() ? context : nullptr;
  if (context == nullptr || event->parent != context) return kSuccess;
  auto& communicator = *static_cast<Communicator*>(context);
  if (event->type == kColl) {
    communicator.add(call_in(event->collective, event->collective.sequence));
  } else if (event->type == kP2p) {
    communicator.add(call_in(event->point_to_point));
  }
  return kSuccess;
}

Result stop_v4(void* handle) noexcept {
  if (handle != nullptr) describe_kernel(static_cast<Communicator*>(handle)->take());
  return kSuccess;
}

Result ignore_state(void* /*handle*/, int /*state*/, void* /*arguments*/) noexcept {
  return kSuccess;
}

// The communicator's few hundred bytes are kept: see above.
Result finalize(void* /*context*/) noexcept { return kSuccess; }

}  // namespace

extern "C" {

OTEL_GPU_API PluginV4 ncclProfiler_v4{.name = "otel-gpu",
                                      .init =
                                          [](void** context, int* mask, const char*,
                                             std::uint64_t hash, int, int ranks, int rank, void*) {
                                            *mask = kGroup | kColl | kP2p;
                                            return initialise(context, hash, rank, ranks);
                                          },
                                      .start_event = start_v4,
                                      .stop_event = stop_v4,
                                      .record_state = ignore_state,
                                      .finalize = finalize};

OTEL_GPU_API PluginV5 ncclProfiler_v5{.name = "otel-gpu",
                                      .init =
                                          [](void** context, std::uint64_t hash, int* mask,
                                             const char*, int, int ranks, int rank, void*) {
                                            *mask = kGroupApi | kCollApi | kP2pApi | kKernelLaunch;
                                            return initialise(context, hash, rank, ranks);
                                          },
                                      .start_event = start_v5,
                                      .stop_event = stop_v5,
                                      .record_state = record_state_v5,
                                      .finalize = finalize};

}  // extern "C"

}  // namespace otel_gpu::nccl
