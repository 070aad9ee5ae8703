// Level Zero has no hook for tools, so the loader's two ways to start are redirected to us.

#include "sources/xpu/attach.h"

#include <pthread.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <string>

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

std::recursive_mutex mutex;  // Those who lose a race to start wait, so that no launch is missed.
std::atomic<bool> attempted{false};
std::atomic<Views*> views{nullptr};
std::atomic<bool> forked{false};

void attach() noexcept;

// A profiler that starts before the program's first Level Zero call starts Level Zero.
Views* views_for_other_profiler() {
  if (views == nullptr && !forked && loaders_init(ze::kGpu) == ze::kSuccess) attach();
  return views;
}

void share_pti(void* library) {
  profiling = new Pti(library);
  const Replacements replacements{
      {"ptiViewSetCallbacks",
       with_signature<pti::SetBufferCallbacks>([](auto* request, auto* complete) {
         Views* ours = views_for_other_profiler();
         return ours != nullptr ? ours->other_set_callbacks(request, complete)
                                : profiling->set_buffer_callbacks(request, complete);
       })},
      {"ptiViewEnable", with_signature<pti::SwitchView>([](pti::Kind kind) {
         return views != nullptr ? views.load()->other_switch(kind, true) : profiling->enable(kind);
       })},
      {"ptiViewDisable", with_signature<pti::SwitchView>([](pti::Kind kind) {
         return views != nullptr ? views.load()->other_switch(kind, false)
                                 : profiling->disable(kind);
       })},
      {"ptiFlushAllViews", with_signature<pti::Flush>([] {
         return views != nullptr ? views.load()->other_flush() : profiling->flush();
       })},
  };
  if (!redirect_calls(library, replacements))
    warn("PTI cannot be shared on this system; to use another profiler, run without --gpu");
}

// The child has none of PTI's threads, and would block once PTI had filled a few buffers.
void leave_child_alone() {
  forked = true;
  const Views* inherited = views.exchange(nullptr);
  if (inherited != nullptr && inherited->any_on()) level_zero->disable_tracing_layer();
}

void attach() noexcept {
  if (views != nullptr || forked) return;
  const std::scoped_lock lock(mutex);
  if (attempted || !ensure_started()) return;
  attempted = true;
  try {
    level_zero = new LevelZero(loader);
    if (profiling == nullptr) share_pti(Pti::open());
    views = &XpuSource::start(*level_zero, *profiling, Tracer::instance()).views();
    pthread_atfork(nullptr, nullptr, leave_child_alone);
  } catch (const std::exception& error) {
    warn(std::string("Intel GPUs are not traced: ") + error.what());
  }
}

// PTI cannot be called while it is starting.
void started(ze::Result result, bool with_gpus, const void* caller) {
  if (result == ze::kSuccess && with_gpus && views == nullptr && !Pti::holds(caller)) attach();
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
    warn("Intel GPUs are not traced: Level Zero's calls could not be redirected");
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
  if (environment("LD_PRELOAD").find(file_of(&attempted)) != std::string_view::npos) prepare();
}

}  // namespace

bool seen() noexcept { return attempted; }

bool prepare() noexcept {
  if (forked) return true;
  const std::scoped_lock lock(mutex);
  try {
    if (!redirect_loader()) return false;
    if (program_has_started_it()) attach();
    if (void* library = profiling == nullptr && !attempted ? Pti::loaded() : nullptr)
      share_pti(library);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The program may never use Level Zero. If it does, attach() says what is wrong.
  }
  return true;
}

}  // namespace otel_gpu::xpu
