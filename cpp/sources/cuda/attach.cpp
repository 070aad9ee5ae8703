#include "sources/cuda/attach.h"

#include <atomic>
#include <utility>

#include "base/imports.h"
#include "base/pairs.h"
#include "capture/attach.h"
#include "capture/tracer.h"
#include "model/options.h"
#include "sources/cuda/cuda_source.h"

namespace otel_gpu::cuda {
namespace {

// The hook runs inside cuInit, and a started driver does not survive a fork.
constinit Attachment<CudaSource> attachment({.vendor = "CUDA",
                                             .headline = "CUDA is not traced",
                                             .others_wait = false,
                                             .again_in_child = false});
std::atomic<const char*> held_cupti{""};
std::atomic<const std::vector<std::string>*> known_folders{nullptr};

void attach() noexcept {
  // A child that inherited the hook, but was not asked to trace, is left alone.
  if (!ensure_started()) return;
  const auto* folders = known_folders.load();
  if (folders == nullptr) return;
  std::optional<Driver> driver;
  attachment.succeeds([&] { driver = Driver::find(); });
  if (!driver) return;
  attachment.once([&driver = *driver, folders] {
    Tracer& tracer = Tracer::instance();
    const Cupti cupti = Cupti::load(driver, *folders);
    attachment.add_to_tracer(
        std::make_unique<CudaSource>(driver, cupti, tracer, options().whole_graphs));
    held_cupti = path_of(cupti.handle);
  });
}

void look_in(std::vector<std::string> package_folders) {
  // Never freed: another thread may be inside cuInit, reading it.
  known_folders = new std::vector(std::move(package_folders));
}

}  // namespace

void prepare(std::vector<std::string> package_folders) {
  if (seen()) return;
  look_in(std::move(package_folders));
  if (const auto driver = Driver::find(); driver && driver->initialised()) attach();
}

void prepare_without_python() {
  std::vector<std::string> package_folders;
  for (const auto& [place, path] : environment_pairs("OTEL_GPU_RUN_PACKAGES"))
    package_folders.push_back(path);
  look_in(std::move(package_folders));
}

const char* cupti_path() { return held_cupti; }

bool seen() { return attachment.attempted(); }

void report_failure(const std::exception& error) noexcept { attachment.report(error); }

}  // namespace otel_gpu::cuda

// The driver calls this from cuInit when CUDA_INJECTION64_PATH names this library.
extern "C" OTEL_GPU_API int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  otel_gpu::cuda::attach();
  return 1;
}
