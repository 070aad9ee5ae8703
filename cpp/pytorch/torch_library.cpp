#include "pytorch/torch_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/imports.h"

namespace otel_gpu::pytorch::torch {
namespace {

constexpr std::array<std::int8_t, 3> kDeviceTypes{0, 1, 12};  // CPU, CUDA or ROCm, and XPU.

Library loaded;
void* handle = nullptr;

template <class Function>
void find(Function*& function, const char* symbol, std::string& missing) {
  if (!find_function(handle, symbol, function)) missing = symbol;
}

}  // namespace

// Autocast switches itself off for the length of such an operator.
bool Library::in_autocast_operator() const noexcept {
  enter_autocast();  // Its depth cannot be read in any other way.
  return leave_autocast() > 0 && autocast_enabled != nullptr &&
         std::ranges::none_of(kDeviceTypes, autocast_enabled);
}

std::string open(const char* extension, PyObject* folder, PyObject* our_folder,
                 PyObject* module_call) {
  handle = dlopen(extension, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return extension;
  loaded.folder = Py_NewRef(folder);
  loaded.our_folder = Py_NewRef(our_folder);
  loaded.module_call = Py_NewRef(module_call);
  find_function(handle, "_ZN2at8autocast19is_autocast_enabledEN3c1010DeviceTypeE",
                loaded.autocast_enabled);
  std::string missing;
  find(loaded.enter_autocast, "_ZN2at8autocast17increment_nestingEv", missing);
  find(loaded.leave_autocast, "_ZN2at8autocast17decrement_nestingEv", missing);
  find(loaded.grad_enabled, "_ZN3c108GradMode10is_enabledEv", missing);
  find(loaded.set_grad_enabled, kSetGradEnabled, missing);
  find(loaded.nodes_made, "_ZN2at15sequence_number4peekEv", missing);
  return missing;
}

std::string open_profiler() {
  std::string missing;
  find(loaded.thread_id, "_ZN2at14RecordFunction15currentThreadIdEv", missing);
  find(loaded.add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", missing);
  find(loaded.disable_callback, "_ZN2at15disableCallbackEm", missing);
  find(loaded.enable_callback, "_ZN2at16reenableCallbackEm", missing);
  find(loaded.name_of, "_ZNK2at14RecordFunction4nameEv", missing);
  find(loaded.is_async, "_ZNK2at14RecordFunction7isAsyncEv", missing);
  return missing;
}

const Library& library() noexcept { return loaded; }

}  // namespace otel_gpu::pytorch::torch
