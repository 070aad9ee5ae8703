#include "pytorch/torch_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace otel_gpu::pytorch::torch {
namespace {

constexpr std::array<std::int8_t, 3> kDeviceTypes{0, 1, 12};  // CPU, CUDA or ROCm, and XPU.

Library loaded;

}  // namespace

// Autocast switches itself off for the length of such an operator.
bool Library::in_autocast_operator() const noexcept {
  enter_autocast();  // Its depth cannot be read in any other way.
  return leave_autocast() > 0 && autocast_enabled != nullptr &&
         std::ranges::none_of(kDeviceTypes, autocast_enabled);
}

bool open(const char* extension, PyObject* folder, PyObject* our_folder, PyObject* module_call) {
  void* handle = dlopen(extension, RTLD_LAZY | RTLD_NOLOAD);
  const auto find = [&]<class Function>(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(dlsym(handle, symbol));
    return function != nullptr;
  };
  loaded.folder = Py_NewRef(folder);
  loaded.our_folder = Py_NewRef(our_folder);
  loaded.module_call = Py_NewRef(module_call);
  if (handle == nullptr) return false;
  find(loaded.autocast_enabled, "_ZN2at8autocast19is_autocast_enabledEN3c1010DeviceTypeE");
  return find(loaded.enter_autocast, "_ZN2at8autocast17increment_nestingEv") &&
         find(loaded.leave_autocast, "_ZN2at8autocast17decrement_nestingEv") &&
         find(loaded.grad_enabled, "_ZN3c108GradMode10is_enabledEv") &&
         find(loaded.set_grad_enabled, kSetGradEnabled) &&
         find(loaded.nodes_made, "_ZN2at15sequence_number4peekEv") &&
         find(loaded.thread_id, "_ZN2at14RecordFunction15currentThreadIdEv") &&
         find(loaded.add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") &&
         find(loaded.disable_callback, "_ZN2at15disableCallbackEm") &&
         find(loaded.enable_callback, "_ZN2at16reenableCallbackEm") &&
         find(loaded.name_of, "_ZNK2at14RecordFunction4nameEv") &&
         find(loaded.is_async, "_ZNK2at14RecordFunction7isAsyncEv");
}

const Library& library() noexcept { return loaded; }

}  // namespace otel_gpu::pytorch::torch
