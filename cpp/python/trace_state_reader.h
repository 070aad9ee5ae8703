#pragma once

#include <Python.h>

namespace otel_gpu::python {

// Gives an object of current_span.h the text of OpenTelemetry's TraceState, unless that is empty.
// It needs the GIL, and may leave an error set.
void note_trace_state(PyObject* span_object, PyObject* trace_state);

}  // namespace otel_gpu::python
