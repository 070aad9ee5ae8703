#define PY_SSIZE_T_CLEAN
#include "python/process.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include "base/thread.h"
#include "lifecycle/parents.h"
#include "lifecycle/resource.h"
#include "lifecycle/steering.h"
#include "lifecycle/termination.h"
#include "model/job.h"
#include "python/c_api.h"
#include "python/halt.h"
#include "recording/writer.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

using recording::Writer;

// record(writer, is_metrics, request). It gives the GIL up while it waits for the disk. At exit,
// Python ends a daemon thread that asks for the GIL again by unwinding it, which nanobind's frames
// would turn into an abort. So this is a plain C function.
PyObject* record(PyObject* /*self*/, PyObject* arguments) {
  PyObject* object = nullptr;
  int is_metrics = 0;
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "O!py#", nb::type<Writer>().ptr(), &object, &is_metrics, &bytes,
                       &size) == 0)
    return nullptr;
  Writer* writer = nb::inst_ptr<Writer>(object);
  bool written = false;
  PyThreadState* state = PyEval_SaveThread();
  warn_on_failure([&] {
    written =
        writer->write(is_metrics != 0 ? recording::Signal::metrics : recording::Signal::traces,
                      {bytes, static_cast<std::size_t>(size)});
  });
  PyEval_RestoreThread(state);
  return PyBool_FromLong(written ? 1 : 0);
}

// wait_for_termination(seconds). A plain C function for the same reason.
PyObject* wait_for_termination(PyObject* /*self*/, PyObject* seconds) {
  const auto at_most = static_cast<Nanos>(PyFloat_AsDouble(seconds) * kSecond);
  if (PyErr_Occurred() != nullptr) return nullptr;
  PyThreadState* state = PyEval_SaveThread();
  termination::wait(at_most);
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

void define_termination(nb::module_& module) {
  define_halt(module);
  static PyMethodDef definition{"wait_for_termination", wait_for_termination, METH_O, nullptr};
  module.attr("wait_for_termination") = checked(PyCFunction_New(&definition, nullptr));
  module.def("before_exec", termination::before_exec);
  module.def("after_failed_exec", termination::after_failed_exec);
}

void define_recording(nb::module_& module) {
  nb::class_<Writer>(module, "RecordingWriter")
      .def_prop_ro("failed", &Writer::failed)
      .def_prop_ro("losses", [](const Writer& self) { return self.losses().by_reason(); })
      .def("count_lost", [](Writer& self, const std::string& reason, std::uint64_t count) {
        self.losses().add(reason, count);
      });
  module.attr("TELEMETRY_IS_ONE_IN") = recording::kTelemetryIsOneIn;
  module.def("open_recording",
             [](const nb::bytes& folder, const nb::bytes& stem, std::uint64_t limit) {
               return std::make_shared<Writer>(
                   Writer::Files{.folder = folder.c_str(),
                                 .stem = stem.size() != 0 ? stem.c_str() : Writer::own_stem(),
                                 .fix = "set OTEL_GPU_OUTPUT to a writable folder with room",
                                 .limit = limit});
             });
  static PyMethodDef definition{"record", record, METH_VARARGS, nullptr};
  module.attr("record") = checked(PyCFunction_New(&definition, nullptr));
}

}  // namespace

void define_process(nb::module_& module) {
  define_recording(module);
  define_termination(module);
  module.def("current_job", [] {
    const Job job = current_job();
    return nb::make_tuple(job.rank, job.local_rank, job.world_size, job.id);
  });
  module.def("process_attributes", lifecycle::process_attributes);
  module.def("read_process_parent", [] {
    const auto [parent, flags] = lifecycle::read_process_parent();
    return nb::make_tuple(from_trace_id(parent.trace), parent.span, flags);
  });

  // For `otel-gpu run`, which captures nothing, and only keeps the last order for later children.
  nb::class_<Steering>(module, "Steering")
      .def(nb::init<>())
      .def_prop_ro("path", &Steering::path)
      .def("acknowledge_orders",
           [](Steering& self) {
             self.poll();
             self.acknowledge();
           })
      .def_static("close", Steering::close);
}

}  // namespace otel_gpu::python
