#include "python/inheritance.h"

#include "python/c_api.h"
#include "python/current_span.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

// Native, so that it adds no frame to a traceback. Plain C API and no destructors: at exit, CPython
// unwinds a daemon thread through this frame.
PyObject* call_inheriting(PyObject* span_and_function, PyObject* const* values,
                          Py_ssize_t positional, PyObject* keywords) {
  PyObject* token = inherit_span(PyTuple_GET_ITEM(span_and_function, 0));
  if (token == nullptr) return nullptr;
  PyObject* result = PyObject_Vectorcall(PyTuple_GET_ITEM(span_and_function, 1), values,
                                         static_cast<std::size_t>(positional), keywords);
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  stop_inheriting(token);
  Py_DECREF(token);
  PyErr_Restore(type, error, traceback);  // Also drops any error of ours.
  return result;
}

}  // namespace

void define_inheritance(nb::module_& module) {
  module.def(
      "span_to_inherit", [](bool local_only) { return checked(span_to_inherit(local_only)); },
      nb::arg("local_only"));
  module.def("inherit", [](nb::handle span) { checked(inherit_span(span.ptr())); });
  module.def(
      "inheriting",
      [](nb::handle span, nb::handle function) {
        static PyMethodDef method = with_keywords("inheriting", call_inheriting);
        return checked(PyCFunction_New(&method, nb::make_tuple(span, function).ptr()));
      },
      nb::arg().none(), nb::arg().none());
}

}  // namespace otel_gpu::python
