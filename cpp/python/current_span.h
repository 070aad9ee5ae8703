#pragma once

#include <Python.h>

#include "model/parent.h"
#include "model/trace_states.h"
#include "python/span_lifetime.h"

// Lets a launch find its thread's current span without the GIL, which it must never take.
// Python publishes the span in a ContextVar, so asyncio tasks and greenlets carry it as they carry
// OpenTelemetry's own context. A second one holds the span that a thread or a pool's job has
// inherited, which counts wherever the first has none of the program's.
namespace otel_gpu::python {

// All need the GIL.
void initialise_current_span();
// `process_parent` stands in where no span is current. Spans published earlier are forgotten.
// The first call tests what we read of CPython's internals, and says what is switched off.
void start_reading_spans(const Parent& process_parent);
// Waits for launches that are reading, so call it before the interpreter frees its threads.
void stop_reading_spans();
// A parent as a Python object. Null, with the error set, if there is no memory.
PyObject* new_span_object(const HeldParent& held);
// As that, for a local span that is open until end_span(), or until the object is dropped.
PyObject* new_open_span_object(const Parent& parent);
// Has the span's GPU work carry `state`. The object, and each later one for that span, holds it.
void set_trace_state(PyObject* span_object, const TraceState& state);
// Does nothing for an object that new_open_span_object() did not make.
void end_span(PyObject* object);
// Null for any other object, and for one that was made before the last start_reading_spans().
const HeldParent* parent_in(PyObject* object);
// False with the error set.
bool publish_span(PyObject* span_object);
// Whether a span that the program started is current, and open.
bool under_span();
// That of the program's current span, if any.
Lifetime current_lifetime();

// A new reference to the program's current span, in the form that inherit_span() takes, or to None.
PyObject* span_to_inherit(bool local_only);
// Returns a token for stop_inheriting(), or null with the error set.
PyObject* inherit_span(PyObject* span_or_none);
void stop_inheriting(PyObject* token);

// The calling thread's parent. Any thread, with or without the GIL.
Parent read_parent(Purpose purpose = Purpose::other) noexcept;

}  // namespace otel_gpu::python
