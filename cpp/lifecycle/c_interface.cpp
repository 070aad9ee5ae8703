// What otel_gpu/include/otel_gpu.h finds with dlsym. Members may be appended, and never changed.

#include <memory>

#include "base/api.h"
#include "base/thread.h"
#include "capture/attach.h"
#include "capture/ranges.h"
#include "lifecycle/parents.h"
#include "lifecycle/self_start.h"
#include "otel_gpu.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr const char* kDomain = "otel_gpu";  // Nests apart from the program's NVTX ranges.

// Where Python starts the runs, this does nothing.
template <class Use>
void with_run(Use use) noexcept {
  if (self_started_run() == nullptr) ensure_started();
  warn_on_failure([&] {
    if (Run* run = self_started_run()) use(*run);
  });
}

int set_parent(const char* traceparent) {
  const bool valid = set_thread_parent(traceparent != nullptr ? traceparent : "");
  with_run([](Run& run) { run.capture().parents_changed(); });
  return valid ? 0 : -1;
}

void begin(const char* name) { ranges::push(kDomain, name != nullptr ? name : ""); }

void end() { ranges::pop(kDomain); }

void set_paused(int paused) {
  with_run([&](Run& run) { run.capture().set_paused(paused != 0); });
}

int flush(double seconds) {
  bool complete = false;
  with_run([&](Run& run) {
    const std::shared_ptr<Flush> counted = run.flush(seconds);
    counted->wait();
    const std::shared_ptr<Flush> recorded = run.record(true);
    recorded->wait();
    complete = counted->caught_up && recorded->caught_up;
  });
  return complete ? 0 : -1;
}

}  // namespace
}  // namespace otel_gpu::lifecycle

extern "C" OTEL_GPU_API const otel_gpu_calls* otel_gpu_calls_v1() {
  using namespace otel_gpu::lifecycle;
  static constexpr otel_gpu_calls kCalls{set_parent, begin, end, set_paused, flush};
  otel_gpu::ensure_started();
  return &kCalls;
}
