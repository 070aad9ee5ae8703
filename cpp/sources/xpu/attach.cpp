// Level Zero has no hook for tools, so the loader's two ways to start are redirected to us.

#include "sources/xpu/attach.h"

#include <pthread.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include "base/environment.h"
#include "base/imports.h"
#include "base/log.h"
#include "capture/attach.h"
#include "sources/xpu/xpu_source.h"

namespace otel_gpu::xpu {
namespace {

// Each is set once, before any call that uses it is redirected, and never freed.
void* loader = nullptr;
ze::Init* loaders_init = nullptr;
ze::InitDrivers* loaders_init_drivers = nullptr;
const LevelZero* level_zero = nullptr;
const Pti* profiling = nullptr;

const Views* views_at_fork = nullptr;  // Those that a forked child has yet to switch off.

// A forked child has none of PTI's threads, and cannot start them again.
constinit Attachment<XpuSource> attachment({.vendor = "Intel",
                                            .headline = "Intel GPUs are not traced",
                                            .others_wait = true,
                                            .again_in_child = false});

void attach() noexcept;

// Null unless we are using PTI. Another profiler's calls then go straight to it.
Views* our_views() {
  XpuSource* source = attachment.source();
  return source != nullptr ? &source->views() : nullptr;
}

pti::Result set_callbacks(pti::RequestBuffer* request, pti::CompleteBuffer* complete) {
  // A profiler that starts before the program's first Level Zero call starts Level Zero.
  if (!attachment.finished() && loaders_init(ze::kGpu) == ze::kSuccess) attach();
  Views* views = our_views();
  return views != nullptr ? views->set_other_profilers_callbacks(request, complete)
                          : profiling->set_buffer_callbacks(request, complete);
}

template <bool On>
pti::Result switch_view(pti::Kind kind) {
  if (Views* views = our_views()) return views->switch_other_profilers_view(kind, On);
  return On ? profiling->enable(kind) : profiling->disable(kind);
}

pti::Result flush_views() {
  Views* views = our_views();
  return views != nullptr ? views->flush_other_profiler() : profiling->flush();
}

void share_pti(void* library) {
  profiling = new Pti(library);
  const Replacements replacements{
      {"ptiViewSetCallbacks", with_signature<pti::SetBufferCallbacks>(set_callbacks)},
      {"ptiViewEnable", with_signature<pti::SwitchView>(switch_view<true>)},
      {"ptiViewDisable", with_signature<pti::SwitchView>(switch_view<false>)},
      {"ptiFlushAllViews", with_signature<pti::Flush>(flush_views)},
  };
  if (!redirect_calls(library, replacements))
    warn("PTI cannot be shared on this system; to use another profiler, run without --gpu");
}

// Without PTI's threads, the child would block once PTI had filled a few buffers.
void stop_pti_in_child() {
  const Views* inherited = std::exchange(views_at_fork, nullptr);
  if (inherited != nullptr && inherited->any_on()) level_zero->disable_tracing_layer();
}

void attach() noexcept {
  if (!attachment.is_due()) return;
  attachment.once([] {
    level_zero = std::make_unique<LevelZero>(loader).release();
    if (profiling == nullptr) share_pti(Pti::open());
    XpuSource& source = XpuSource::start(*level_zero, *profiling, Tracer::instance());
    views_at_fork = &source.views();
    pthread_atfork(nullptr, nullptr, stop_pti_in_child);
    attachment.add_to_tracer(source);
  });
}

// PTI cannot be called while it is starting.
void started(ze::Result result, bool with_gpus, const void* caller) {
  if (result == ze::kSuccess && with_gpus && !attachment.finished() && !Pti::holds(caller))
    attach();
}

ze::Result init(std::uint32_t flags) {
  const ze::Result result = loaders_init(flags);
  started(result, flags == 0 || (flags & ze::kGpu) != 0, __builtin_return_address(0));
  return result;
}

ze::Result init_drivers(std::uint32_t* count, ze::Handle* drivers, ze::DriverTypes* types) {
  const ze::Result result = loaders_init_drivers(count, drivers, types);
  started(result, types != nullptr && (types->flags & ze::kGpu) != 0, __builtin_return_address(0));
  return result;
}

bool redirect_loader() {
  if (loader != nullptr) return true;
  void* library = dlopen("libze_loader.so.1", RTLD_LAZY);  // This starts no driver.
  if (library == nullptr || !find_function(library, "zeInit", loaders_init)) return false;
  find_function(library, "zeInitDrivers", loaders_init_drivers);
  loader = library;
  if (!redirect_calls(loader, {{"zeInit", with_signature(init)},
                               {"zeInitDrivers", with_signature(init_drivers)}}))
    attachment.report(std::runtime_error("Level Zero's calls could not be redirected"));
  return true;
}

bool program_has_started_it() {
  ze::GetDrivers* get_drivers = nullptr;
  std::uint32_t count = 0;
  return find_function(loader, "zeDriverGet", get_drivers) &&
         get_drivers(&count, nullptr) == ze::kSuccess && count != 0;
}

// `otel-gpu run` preloads us, for programs with no Python to call prepare().
[[gnu::constructor]] void prepare_if_preloaded() {
  if (environment("LD_PRELOAD").find(file_of(&attachment)) != std::string_view::npos) prepare();
}

}  // namespace

bool seen() noexcept { return attachment.attempted(); }

bool prepare() noexcept {
  if (attachment.finished()) return true;
  const auto lock = attachment.hold_off_attempts();
  try {
    if (!redirect_loader()) return false;
    if (program_has_started_it()) attach();
    if (void* library = profiling == nullptr && !seen() ? Pti::loaded() : nullptr)
      share_pti(library);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The program may never use Level Zero. If it does, attach() says what is wrong.
  }
  return true;
}

}  // namespace otel_gpu::xpu
