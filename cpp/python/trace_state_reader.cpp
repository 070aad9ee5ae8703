#include "python/trace_state_reader.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "python/current_span.h"

// As in span_hooks.cpp, no destructor is pending around a call into Python.
namespace otel_gpu::python {
namespace {

// A TraceState never changes. Spans share their parent's, or the API's one empty default, so few
// of them cost a call into Python.
struct Recent {
  PyObject* object = nullptr;  // Owned.
  TraceState text;
};

Recent& slot_of(PyObject* trace_state) {
  static auto* const recents = new std::array<Recent, 61>;
  return (*recents)[(reinterpret_cast<std::uintptr_t>(trace_state) >> 4U) % recents->size()];
}

// Null, with the error set, for what is no text.
TraceState text_of(PyObject* header) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(header, &size);
  if (text == nullptr || size == 0) return nullptr;
  return std::make_shared<const std::string>(text, static_cast<std::size_t>(size));
}

}  // namespace

void note_trace_state(PyObject* span_object, PyObject* trace_state) {
  Recent& recent = slot_of(trace_state);
  PyObject* header = nullptr;
  PyObject* replaced = nullptr;
  if (recent.object != trace_state) {
    header = PyObject_CallMethod(trace_state, "to_header", nullptr);
    if (header == nullptr) return;
    recent.text = text_of(header);
    replaced = std::exchange(recent.object, Py_NewRef(trace_state));
  }
  if (recent.text) set_trace_state(span_object, recent.text);
  Py_XDECREF(header);  // Last, since freeing an object may let another thread use the slot.
  Py_XDECREF(replaced);
}

}  // namespace otel_gpu::python
