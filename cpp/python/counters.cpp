#include "python/counters.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "counters/plan.h"
#include "sources/cuda/counters/hardware.h"
#include "sources/rocm/counters/hardware.h"
#include "sources/xpu/counters/hardware.h"

namespace nb = nanobind;

namespace otel_gpu::python {

// For `otel-gpu counters`. These block, and start the vendors' runtimes.
void define_counters(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def_ro("id", &Device::id)
      .def_ro("name", &Device::name)
      .def("counters", [](const Device& self) {
        nb::list offers;
        for (const counters::Offer& offer : counters::list_offers(*self.hardware->counters()))
          offers.append(nb::make_tuple(offer.name, offer.unit, offer.description));
        return offers;
      });
  module.def("open_cuda_devices", [](const std::vector<nb::bytes>& package_folders) {
    std::vector<std::string> folders;
    folders.reserve(package_folders.size());
    for (const nb::bytes& folder : package_folders) folders.emplace_back(folder.c_str());
    return cuda::open_devices(folders);
  });
  module.def("open_xpu_devices", xpu::open_devices);
  module.def("open_rocm_devices",
             [](const nb::bytes& sdk) { return rocm::open_devices(sdk.c_str()); });
}

}  // namespace otel_gpu::python
