#include "sources/cuda/attach.h"

#include <atomic>
#include <exception>
#include <utility>

#include "base/imports.h"
#include "base/log.h"
#include "capture/attach.h"
#include "capture/tracer.h"
#include "model/options.h"
#include "sources/cuda/cuda_source.h"

namespace otel_gpu::cuda {
namespace {

std::atomic<bool> attempted{false};
std::atomic<const char*> held_cupti{""};
std::atomic<const std::vector<std::string>*> known_folders{nullptr};

void attach() noexcept {
  try {
    // A child that inherited the hook, but was not asked to trace, is left alone.
    if (!ensure_started()) return;
    const auto* folders = known_folders.load();
    if (folders == nullptr) return;
    const std::optional<Driver> driver = Driver::find();
    if (!driver || attempted.exchange(true)) return;
    Tracer& tracer = Tracer::instance();
    const Cupti cupti = Cupti::load(*driver, *folders);
    tracer.attach(*new CudaSource(*driver, cupti, tracer, options().whole_graphs));
    held_cupti = path_of(cupti.handle);
  } catch (const std::exception& error) {
    warn(std::string("CUDA is not traced: ") + error.what());
  }
}

}  // namespace

void look_in(std::vector<std::string> package_folders) {
  // Never freed: another thread may be inside cuInit, reading it.
  known_folders = new std::vector(std::move(package_folders));
}

void prepare(std::vector<std::string> package_folders) {
  if (attempted) return;
  look_in(std::move(package_folders));
  if (const auto driver = Driver::find(); driver && driver->initialised()) attach();
}

const char* cupti_path() { return held_cupti; }

bool seen() { return attempted; }

}  // namespace otel_gpu::cuda

// The driver calls this from cuInit when CUDA_INJECTION64_PATH names this library.
extern "C" OTEL_GPU_API int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  otel_gpu::cuda::attach();
  return 1;
}
