// What otel_gpu/include/otel_gpu.h finds with dlsym. Members may be appended, and never changed.

#include <algorithm>
#include <exception>

#include "../../otel_gpu/include/otel_gpu.h"
#include "base/api.h"
#include "capture/attach.h"
#include "capture/ranges.h"
#include "lifecycle/parents.h"
#include "lifecycle/recorder.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr const char* kDomain = "otel_gpu";  // Nests apart from the program's NVTX ranges.
constexpr double kLongestFlush = 1e6;

// Where Python is in charge there is no recorder, and this does nothing.
template <class Use>
bool with_recorder(Use use) noexcept {
  if (Recorder::instance() == nullptr) ensure_started();
  try {
    Recorder* recorder = Recorder::instance();
    if (recorder != nullptr) use(*recorder);
    return recorder != nullptr;
  } catch (const std::exception&) {
    return false;
  }
}

int set_parent(const char* traceparent) {
  const bool valid = set_thread_parent(traceparent != nullptr ? traceparent : "");
  with_recorder([](Recorder& recorder) { recorder.parents_changed(); });
  return valid ? 0 : -1;
}

void begin(const char* name) { ranges::push(kDomain, name != nullptr ? name : ""); }

void end() { ranges::pop(kDomain); }

void set_paused(int paused) {
  with_recorder([&](Recorder& recorder) { recorder.set_paused(paused != 0); });
}

int flush(double seconds) {
  const double timeout = seconds > 0 ? std::min(seconds, kLongestFlush) : 0;
  bool complete = false;
  with_recorder([&](Recorder& recorder) {
    complete = recorder.flush(static_cast<Nanos>(timeout * kSecond));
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
