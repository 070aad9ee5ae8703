#include "pytorch/pytorch.h"

#include <nanobind/stl/string.h>

#include "python/parent_provider.h"
#include "python/python_frame.h"
#include "pytorch/backward.h"
#include "pytorch/module_calls.h"
#include "pytorch/operators.h"
#include "pytorch/steps.h"
#include "pytorch/torch_library.h"

namespace nb = nanobind;

namespace otel_gpu::pytorch {
namespace {

std::optional<Parent> parent_of_launch(Purpose purpose) noexcept {
  if (on_backward_thread()) return backward_parent();
  const Parent step = step_parent(purpose);
  return step.range != 0 ? std::optional(step) : std::nullopt;
}

constinit python::ParentProvider provider{.parent = parent_of_launch};

}  // namespace

void define_pytorch(nb::module_& module) {
  python::add_parent_provider(provider);
  module.def("wrap_backward", wrap_backward);
  module.def("open_torch", [](const nb::bytes& extension, const nb::str& folder,
                              const nb::str& our_folder, nb::handle module_call) {
    return torch::open(extension.c_str(), folder.ptr(), our_folder.ptr(), module_call.ptr());
  });
  module.def("open_torch_profiler", torch::open_profiler);
  module.def("python_frames_work",
             [](nb::handle argument) { return python::python_frames_work(argument.ptr()); });
  module.def("watch_grad_mode", watch_grad_mode);
  module.def("sees_grad_mode", sees_grad_mode);
  define_steps(module);
  define_operators(module);
}

}  // namespace otel_gpu::pytorch
