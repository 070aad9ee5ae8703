#include "python/context_map.h"

#include "python/c_api.h"

namespace otel_gpu::python::context_map {

bool works() {
  constexpr int kVariables = 64;  // So many that the map is a tree of several kinds of node.
  const nanobind::object context = checked(PyContext_New());
  const Version outside = current();
  {
    const EnteredContext entered(context);
    if (current().context != context.ptr()) return false;
    for (int made = 0; made < kVariables; ++made)
      checked(PyContextVar_Set(checked(PyContextVar_New("check", nullptr)).ptr(), Py_Ellipsis));
  }
  int found = 0;
  find(context.ptr(), &PyEllipsis_Type, [&](PyObject*) {
    ++found;
    return false;
  });
  return found == kVariables && current() != outside;
}

}  // namespace otel_gpu::python::context_map
