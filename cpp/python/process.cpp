#include "python/process.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "lifecycle/start.h"
#include "lifecycle/steering.h"
#include "model/job.h"

namespace nb = nanobind;

namespace otel_gpu::python {

void define_process(nb::module_& module) {
  module.def("current_job", [] {
    const Job job = current_job();
    return nb::make_tuple(job.rank, job.local_rank, job.world_size, job.id);
  });
  module.def("take_charge", lifecycle::stand_down);

  nb::class_<Steering>(module, "Steering")
      .def(nb::init<>())
      .def_prop_ro("path", &Steering::path)
      .def("poll",
           [](Steering& self) {
             const Steering::Wish wish = self.poll();
             return nb::make_tuple(wish.paused, wish.resumed);
           })
      .def("acknowledge", &Steering::acknowledge)
      .def("time_to_poll",
           [](const Steering& self, double at_most) {
             return to_seconds(self.time_to_poll(static_cast<Nanos>(at_most * kSecond)));
           })
      .def_static("close", Steering::close);
}

}  // namespace otel_gpu::python
