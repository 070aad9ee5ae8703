#include "sources/rocm/operations.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "sources/common/opencl_overlap.h"
#include "sources/rocm/hip_calls.h"
#include "sources/rocm/rccl.h"
#include "sources/rocm/rocm_source.h"

namespace otel_gpu::rocm {
namespace {

bool is_opencls(const HipCall* call) {
  return overlap::opencl_reports_launch(PciVendor::amd, call != nullptr);
}

Ticket launch_kernel(RocmSource& source, const Dispatch& dispatch) {
  HipCall* call = current_hip_call();
  if (!source.capturing() || is_opencls(call)) return 0;
  const Intent intent = call != nullptr ? call->intent : Intent{};
  const bool computes = intent.type == OperationType::kernel;
  const Ticket ticket =
      source.note_launch({.ticket = dispatch.id,
                          .launch = note_launch(computes ? Purpose::compute : Purpose::other),
                          .intent = intent,
                          .agent = dispatch.agent,
                          .queue = dispatch.queue,
                          .kernel = dispatch.kernel});
  if (call == nullptr) return ticket;
  call->intent.bytes = 0;  // A copy may take several kernels. The first stands for all its bytes.
  if (call->launches_kernel) {
    if (const auto description = rccl::take_description(call->stream))
      source.describe({ticket, *description});
  }
  return ticket;
}

Ticket launch_copy(RocmSource& source, const Copy& copy) {
  static std::atomic<Ticket> last{kCopyTicket};
  HipCall* call = current_hip_call();
  if (is_opencls(call)) return 0;
  if (call != nullptr) call->intent.bytes -= std::min(call->intent.bytes, copy.bytes);
  return source.note_launch({.ticket = last.fetch_add(1, std::memory_order_relaxed),
                             .launch = note_launch(),
                             .intent = call != nullptr ? call->intent : Intent{}});
}

void on_dispatch(const Callback& callback) noexcept {
  RocmSource* source = attachment.source();
  if (source == nullptr) return;
  const auto& dispatch = callback.as<Dispatch>();
  if (callback.operation == kEnqueue) {
    if (callback.phase == Phase::enter) callback.kept = launch_kernel(*source, dispatch);
  } else if (callback.operation == kComplete && callback.kept != 0) {
    source->note_end(callback.kept, KernelEnded{callback.kept, dispatch});
  }
}

// The exit comes on the runtime's own thread, once the copy has ended.
void on_copy(const Callback& callback) noexcept {
  RocmSource* source = attachment.source();
  if (source == nullptr) return;
  if (callback.phase == Phase::enter) {
    callback.kept = launch_copy(*source, callback.as<Copy>());
  } else if (callback.kept != 0) {
    source->note_end(callback.kept, CopyEnded{callback.kept, callback.as<Copy>()});
  }
}

void on_allocation(const Callback& callback) noexcept {
  RocmSource* source = attachment.source();
  if (source == nullptr) return;
  const auto& call = callback.as<MemoryCall>();
  if (callback.phase == Phase::enter) {
    callback.kept = static_cast<std::uint64_t>(now());
  } else if (callback.kept != 0 && call.address != 0) {
    source->note(
        MemoryChanged{.launch = note_launch(Purpose::other, static_cast<Nanos>(callback.kept)),
                      .end = now(),
                      .agent = call.agent,
                      .address = call.address,
                      .bytes = call.bytes,
                      .freed = callback.operation == kFree || callback.operation == kVirtualFree,
                      .captured = source->capturing()});
  }
}

}  // namespace

void watch_operations(const Sdk& sdk, Handle capture, Handle always) {
  // A release that interposes on queues waits for every running kernel when their tracing stops,
  // and may hang a launch when it starts again.
  const bool may_interpose = sdk.version() >= sdk_version(1, 2, 0);
  sdk.subscribe(may_interpose ? always : capture, Domain::dispatch, {}, on_dispatch);
  sdk.subscribe(capture, Domain::copy, {}, on_copy);
}

void watch_allocations(const Sdk& sdk, Handle context) {
  sdk.subscribe(context, Domain::allocation, {}, on_allocation);
}

}  // namespace otel_gpu::rocm
