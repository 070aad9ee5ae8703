#include "sources/xpu/pti.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/finally.h"
#include "base/imports.h"
#include "base/problems.h"

namespace otel_gpu::xpu {
namespace {

constexpr pti::Version kOldest{0, 16, 0};  // The first whose launches and records share an id.
constexpr std::uint32_t kNewestMajor = 1;

// Loading PTI sets these, which would turn SYCL's own tracing on, in child processes too.
constexpr std::array kSyclTracing{"XPTI_SUBSCRIBERS", "XPTI_FRAMEWORK_DISPATCHER",
                                  "XPTI_TRACE_ENABLE", "UR_ENABLE_LAYERS"};

// PTI needs some of these, and does not know where its package put them.
void open_neighbours() {
  for (const char* file :
       {"libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so", "libxptifw.so"})
    dlopen(file, RTLD_LAZY);
}

int at_exit_of_this_process(void (*destroy)(void*), void* object, void* library) {
  struct Handler {
    void (*destroy)(void*);
    void* object;
    pid_t process;
  };
  const auto run = [](void* data) {
    const Handler& handler = *static_cast<Handler*>(data);
    if (handler.process == getpid()) handler.destroy(handler.object);
  };
  return abi::__cxa_atexit(run, new Handler{destroy, object, getpid()}, library);
}

}  // namespace

void* Pti::loaded() { return open_loaded_like("libpti_view.so").release(); }

void* Pti::open() {
  open_neighbours();
  if (void* library = loaded()) return library;

  std::vector<std::pair<const char*, std::string>> before;
  for (const char* name : kSyclTracing) {
    if (const char* value = std::getenv(name)) before.emplace_back(name, value);
  }
  const Finally restore([&] {
    for (const char* name : kSyclTracing) unsetenv(name);
    for (const auto& [name, value] : before) setenv(name, value.c_str(), 1);
  });
  for (const char* file : {"libpti_view.so.1", "libpti_view.so.0"}) {
    if (void* library = dlopen(file, RTLD_LAZY)) return library;
  }
  throw SetupError("libpti_view.so was not found", "run: pip install intel-pti");
}

bool Pti::holds(const void* address) {
  return std::string_view(file_of(address)).ends_with("/libpti.so");
}

Pti::Pti(void* library) : handle(library) {
  if (pti::GetVersion* get_version = nullptr; find_function(handle, "ptiVersion", get_version))
    version = get_version();
  if (version < kOldest || version.major > kNewestMajor) {
    throw std::runtime_error(std::string(path_of(handle)) + " is PTI " +
                             std::to_string(version.major) + "." + std::to_string(version.minor) +
                             ", and it takes 0.16 to 1.x");
  }
  require_function(handle, "ptiViewMemoryTypeToString", name_memory);
  require_function(handle, "ptiViewGetApiIdName", name_call);
  require_function(handle, "ptiViewSetCallbacks", set_buffer_callbacks);
  require_function(handle, "ptiViewEnable", enable);
  require_function(handle, "ptiViewDisable", disable);
  require_function(handle, "ptiFlushAllViews", flush);
  require_function(handle, "ptiViewGetNextRecord", get_next_record);
  require_function(handle, "ptiViewGetTimestamp", get_timestamp);
  require_function(handle, "ptiCallbackSubscribe", subscribe);
  require_function(handle, "ptiCallbackUnsubscribe", unsubscribe);
  require_function(handle, "ptiCallbackEnableDomain", enable_domain);
}

void Pti::skip_exit_in_forked_children() const {
  name_memory(pti::Memory::device);  // Any call loads the library that does the work.
  const OpenLibrary core = open_loaded_like("libpti.so");
  if (!core) throw SetupError("PTI could not load its libpti.so", "reinstall intel-pti");
  redirect_calls_from(core.get(),
                      {{"__cxa_atexit", reinterpret_cast<void*>(at_exit_of_this_process)}});
}

bool Pti::in_use() const {
  // It takes a subscriber only while a view is on.
  pti::Handle probe = nullptr;
  if (subscribe(&probe, [](auto...) {}, nullptr) != pti::kSuccess) return false;
  unsubscribe(probe);
  return true;
}

std::size_t Pti::record_size(pti::Kind kind) const {
  std::array<pti::Kind, 1024> records{kind};
  pti::Kind* next = records.data();
  if (get_next_record(reinterpret_cast<std::uint8_t*>(next), sizeof(records), &next) !=
      pti::kSuccess)
    return 0;
  return static_cast<std::size_t>(next - records.data()) * sizeof(kind);
}

}  // namespace otel_gpu::xpu
