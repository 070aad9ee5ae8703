#pragma once

#include <nanobind/nanobind.h>

#include "model/parent.h"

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

// Makes a contextvars.Context the calling thread's, until the end of the scope.
class EnteredContext {
 public:
  explicit EnteredContext(nanobind::handle context) : context_(context.ptr()) {
    if (PyContext_Enter(context_) != 0) throw nanobind::python_error();
  }
  ~EnteredContext() { PyContext_Exit(context_); }
  EnteredContext(const EnteredContext&) = delete;
  EnteredContext& operator=(const EnteredContext&) = delete;

 private:
  PyObject* context_;
};

inline nanobind::object from_trace_id(TraceId trace) {
  return (nanobind::int_(trace.high) << nanobind::int_(64)) | nanobind::int_(trace.low);
}

}  // namespace otel_gpu::python
