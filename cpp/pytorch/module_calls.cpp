#include "pytorch/module_calls.h"

#include <dlfcn.h>

#include <atomic>

#include "base/imports.h"
#include "pytorch/torch_library.h"

namespace otel_gpu::pytorch {
namespace {

using python::PythonFrame;

// Whether the grad mode is the opposite of what it was when the program called the module.
thread_local bool switched_in_module = false;
std::atomic<bool> saw_grad_mode_set{false};

// It neither allocates nor counts a reference.
bool equals(PyObject* name, const char* text) {
  return PyUnicode_CompareWithASCIIString(name, text) == 0;
}

bool enters_module(const PythonFrame& frame) {
  return torch::library().calls_module(frame) ||
         equals(frame.qualified_name(), "FSDPModule.unshard");
}

// These two wrappers prepare a model in their own forward(), and then call it.
bool runs_model(const PythonFrame& frame) {
  return equals(frame.name(), "forward") &&
         !equals(frame.qualified_name(), "DistributedDataParallel.forward") &&
         !equals(frame.qualified_name(), "FullyShardedDataParallel.forward");
}

// At a launch, FSDP's own no_grad looks the same in training as in evaluation. Only the mode before
// it tells them apart, so each switch is noted. Switches that we do not see, such as those of
// inference_mode and of the backward pass, come in pairs and leave the note as it was.
void set_grad_enabled(bool enabled) {
  const torch::Library& torch = torch::library();
  if (!saw_grad_mode_set.load(std::memory_order_relaxed)) saw_grad_mode_set = true;
  // Without the GIL this may be a daemon thread, whose frames are freed at exit.
  if (enabled != torch.grad_enabled() && PyGILState_Check() != 0)
    switched_in_module = !switched_in_module && in_module();
  torch.set_grad_enabled(enabled);
}

}  // namespace

bool in_module() noexcept {
  PythonFrame frame = PythonFrame::innermost();
  while (frame && !enters_module(frame)) frame = frame.caller();
  return static_cast<bool>(frame);
}

bool module_prepares_training() noexcept {
  if (!switched_in_module) return false;
  // A forward() that turns gradients off may belong to a metric, or to a model that never trains.
  for (auto frame = PythonFrame::innermost(); frame && !runs_model(frame); frame = frame.caller()) {
    if (enters_module(frame)) return true;
  }
  return false;
}

// A wrapper in Python would be seen by torch.compile and by TorchScript, which both know no_grad.
void watch_grad_mode() {
  if (const OpenLibrary bindings{dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD)}) {
    redirect_calls_from(bindings.get(),
                        {{torch::kSetGradEnabled, with_signature<void(bool)>(set_grad_enabled)}});
  }
}

bool sees_grad_mode() noexcept { return saw_grad_mode_set; }

}  // namespace otel_gpu::pytorch
