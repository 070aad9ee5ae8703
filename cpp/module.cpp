// otel_gpu._native, which joins the bridge and the frameworks' native parts. Nothing here blocks or
// releases the GIL: Python waits by polling.

#include <nanobind/nanobind.h>

#include "python/context.h"
#include "python/counters.h"
#include "python/inheritance.h"
#include "python/process.h"
#include "python/replay.h"
#include "python/run.h"
#include "python/sources.h"
#include "python/span_reader.h"
#include "python/threads.h"
#include "pytorch/pytorch.h"

namespace nb = nanobind;

NB_MODULE(_native, module) {
  // Python runs this again once a program has taken us out of sys.modules. But a type can be
  // registered only once, and a second hook on the freeing of contexts would call itself.
  static PyObject* first = nullptr;
  if (first != nullptr) {
    if (PyDict_Merge(PyModule_GetDict(module.ptr()), PyModule_GetDict(first), 0) != 0)
      throw nb::python_error();
    return;
  }
  first = Py_NewRef(module.ptr());
  nb::set_leak_warnings(false);  // Daemon threads keep a Capture alive at exit.
  otel_gpu::python::define_run(module);
  otel_gpu::python::define_context(module);
  otel_gpu::python::define_inheritance(module);
  otel_gpu::pytorch::define_pytorch(module);
  otel_gpu::python::define_sources(module);
  otel_gpu::python::define_process(module);
  otel_gpu::python::define_threads(module);
  otel_gpu::python::define_span_reader(module);
  otel_gpu::python::define_replay(module);
  otel_gpu::python::define_counters(module);
}
