#include "sources/rocm/attach.h"

#include <pthread.h>

#include <atomic>
#include <memory>

#include "capture/attach.h"
#include "sources/common/opencl_overlap.h"
#include "sources/rocm/hip_calls.h"
#include "sources/rocm/operations.h"
#include "sources/rocm/paging.h"
#include "sources/rocm/rccl.h"
#include "sources/rocm/rocm_source.h"
#include "sources/rocm/roctx.h"

namespace otel_gpu::rocm {
namespace {

std::atomic<bool> asked{false};
std::atomic<Tool*> tool{nullptr};
std::atomic<bool> runtime_started{false};

// The SDK starts when a library with GPU code is loaded, and that alone must cost little. So the
// source waits for the runtime, which a forked child may be the first to start.
void attach() noexcept {
  if (!runtime_started || tool == nullptr || !attachment.is_due()) return;
  attachment.once([] {
    attachment.add_to_tracer(std::make_unique<RocmSource>(*tool, Tracer::instance()));
    roctx::watch_older_library();
  });
}

void on_runtime(const Callback& callback) noexcept {
  if (callback.operation == kRcclStarted) attachment.succeeds(rccl::find_library);
  if (callback.operation != kHsaStarted) return;
  runtime_started = true;
  attach();
}

void set_up(const Sdk& sdk) {
  ensure_started();  // For the options.
  std::unique_ptr<Tool> made(new Tool{.sdk = sdk});
  made->capture_context = sdk.new_context();
  watch_hip_calls(sdk, made->capture_context);
  made->paging_buffer = watch_paging(sdk, made->capture_context);

  const Handle always = sdk.new_context();
  watch_operations(sdk, made->capture_context, always);
  sdk.subscribe(always, Domain::runtime, {}, on_runtime);
  watch_kernel_symbols(sdk, always);
  watch_allocations(sdk, always);
  watch_managed_memory(sdk, always);
  rccl::watch(sdk, always);
  roctx::watch(sdk, always);
  sdk.check(sdk.start_context(always));

  // A started runtime does not survive a fork, so such a child has nothing to trace.
  pthread_atfork(nullptr, nullptr, [] { runtime_started = false; });
  tool = made.release();
  overlap::with(PciVendor::amd).describe_gpu_at = [](std::uint32_t pci_location) {
    return tool.load()->agents.at_pci_location(pci_location);
  };
}

int initialize(void* /*finalize_early*/, void* sdk) {
  return attachment.succeeds([&] { set_up(*static_cast<const Sdk*>(sdk)); }) ? 0 : -1;
}

// It comes after our own exit handler, so the last records are out by now.
void finalize(void* /*sdk*/) {
  if (Tool* made = tool) made->finalized = true;
}

}  // namespace

// We accept even if the tracer has not started, since the SDK asks only once, and a program may
// import its framework before it calls instrument().
ConfigureResult* configure(const void* caller, std::uint32_t version) noexcept {
  static ConfigureResult result{sizeof result, initialize, finalize, nullptr};
  if (asked.exchange(true)) return nullptr;  // By a second copy of the SDK.
  const auto bind_sdk = [&] { result.data = std::make_unique<Sdk>(caller, version).release(); };
  return attachment.succeeds(bind_sdk) ? &result : nullptr;
}

void prepare() noexcept { attach(); }

bool seen() noexcept { return asked; }

}  // namespace otel_gpu::rocm
