#include "python/counters.h"

#include <nanobind/stl/string.h>

#include "counters/plan.h"
#include "model/event.h"

namespace nb = nanobind;

namespace otel_gpu::python {

// For `otel-gpu counters`. Listing a device's counters calls its driver, and blocks.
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
}

}  // namespace otel_gpu::python
