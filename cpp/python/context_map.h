#pragma once

#include <Python.h>

#include <cstdint>
#include <string_view>

// Reads the calling thread's ContextVars without the GIL. A context's map is immutable and only its
// own thread replaces it, so that thread can walk it with the garbage collector's traversal: no
// reference count is touched and no private layout assumed.
namespace otel_gpu::python::context_map {

// A thread's context. It compares as another once the thread has entered or left any.
struct Version {
  PyObject* context = nullptr;  // Null if there is none.
  std::uint64_t changes = 0;
  std::uint64_t thread = 0;

  bool operator==(const Version&) const = default;
};

// A template, so that it still compiles for a Python whose threads lack these fields.
template <class State = PyThreadState>
Version current() noexcept {
  const State* state = PyGILState_GetThisThreadState();
  if constexpr (requires { Version{state->context, state->context_ver, state->id}; }) {
    if (state != nullptr) return {state->context, state->context_ver, state->id};
  }
  return {};
}

// Calls `found` with each value of that type, until it returns true.
template <class Found>
void find(PyObject* context, const PyTypeObject* type, Found found) noexcept {
  struct Search {
    const PyTypeObject* type;
    Found found;

    static int visit(PyObject* object, void* argument) {
      Search& search = *static_cast<Search*>(argument);
      const PyTypeObject* its_type = Py_TYPE(object);
      if (its_type == search.type) return search.found(object) ? 1 : 0;
      // Another thread may rename a class, so only static types' names are read.
      const bool map_node = (its_type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 &&
                            std::string_view(its_type->tp_name).starts_with("hamt");
      return map_node ? its_type->tp_traverse(object, visit, argument) : 0;
    }
  } search{type, found};
  if (const traverseproc traverse = Py_TYPE(context)->tp_traverse)
    traverse(context, Search::visit, &search);
}

// Tries both functions on a context of its own. Needs the GIL.
bool works();

}  // namespace otel_gpu::python::context_map
