#pragma once

#include <nanobind/nanobind.h>

// For functions that are written against CPython's own API, not through nanobind.
namespace otel_gpu::python {

using FastFunction = PyObject*(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                               PyObject* keywords);

inline PyMethodDef with_keywords(const char* name, FastFunction* function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL | METH_KEYWORDS, nullptr};
}

// Takes a new reference, or throws the error that a null one stands for.
inline nanobind::object checked(PyObject* object) {
  if (object == nullptr) throw nanobind::python_error();
  return nanobind::steal(object);
}

}  // namespace otel_gpu::python
