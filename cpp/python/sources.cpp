#include "python/sources.h"

#include <dlfcn.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "sources/cuda/attach.h"
#include "sources/mpi/attach.h"
#include "sources/rocm/attach.h"
#include "sources/xpu/attach.h"

namespace nb = nanobind;

namespace otel_gpu::python {

void define_sources(nb::module_& module) {
  module.def("library_path", [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(cuda::prepare), &library);
    return nb::bytes(library.dli_fname);
  });
  module.def("prepare_cuda", [](const std::vector<nb::bytes>& package_folders) {
    std::vector<std::string> folders;
    folders.reserve(package_folders.size());
    for (const nb::bytes& folder : package_folders)
      folders.emplace_back(folder.c_str(), folder.size());
    cuda::prepare(std::move(folders));
  });
  module.def("prepare_rocm", rocm::prepare);
  module.def("rocm_seen", rocm::seen);
  module.def("attach_mpi", mpi::attach);
  module.def("prepare_xpu", xpu::prepare);
  module.def("xpu_seen", xpu::seen);
  module.def("cupti_path", [] { return nb::bytes(cuda::cupti_path()); });
  module.def("cuda_seen", cuda::seen);
}

}  // namespace otel_gpu::python
