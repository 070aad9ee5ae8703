#include "python/span_hooks.h"

#include <array>
#include <cstdint>
#include <utility>

#include "capture/tracer.h"
#include "model/span_names.h"
#include "python/c_api.h"
#include "python/current_span.h"
#include "python/trace_state_reader.h"

// Plain C API and no destructors around a call into Python: at exit, CPython unwinds a daemon
// thread through these frames.
namespace otel_gpu::python {
namespace {

// Each function that span_hooks() and processor_hooks() make has a tuple as its `self`: the getters
// of a span's fields, and then the other arguments that those were given.
enum class Field : std::uint8_t { ids_of_any_span, ids, end_time, links };
enum class Original : std::uint8_t { start_span = 1, attach, detach, get_current, span_key };

PyObject* original(PyObject* self, Original which) {
  return PyTuple_GET_ITEM(self, static_cast<Py_ssize_t>(which));
}

// A new reference, or null with the error set.
PyObject* get_field(PyObject* self, Field field, PyObject* span) {
  PyObject* getters = PyTuple_GET_ITEM(self, 0);
  return PyObject_CallOneArg(PyTuple_GET_ITEM(getters, static_cast<Py_ssize_t>(field)), span);
}

// Interned, as attributes are looked up fastest by such names.
struct Words {
  PyObject* ours = PyUnicode_InternFromString("_otel_gpu");
  PyObject* name = PyUnicode_InternFromString("name");
  PyObject* context = PyUnicode_InternFromString("context");
};
const Words* words = nullptr;

// An odd span of another library must not break the program's call, but its Ctrl-C must get
// through.
bool forgive_error() {
  if (PyErr_ExceptionMatches(PyExc_Exception) != 0) PyErr_Clear();
  return PyErr_Occurred() == nullptr;
}

// `ids` is a SpanContext: (trace id, span id, is remote, flags, state, is valid). It may be null.
Parent parent_of(PyObject* ids) {
  Parent parent;
  if (ids != nullptr && PyTuple_Check(ids) && PyTuple_GET_SIZE(ids) >= 6 &&
      PyTuple_GET_ITEM(ids, 5) == Py_True && PyLong_Check(PyTuple_GET_ITEM(ids, 0))) {
    parent = {.trace = to_trace_id(PyTuple_GET_ITEM(ids, 0)),
              .span = PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(ids, 1)),
              .sampled = (PyLong_AsUnsignedLongMask(PyTuple_GET_ITEM(ids, 3)) & 1U) != 0,
              .shared = PyTuple_GET_ITEM(ids, 2) == Py_True};
  }
  return PyErr_Occurred() == nullptr ? parent : Parent{};
}

// Takes the reference to `object`, which may be null, and gives it back unless Ctrl-C came.
PyObject* with_trace_state(PyObject* object, const Parent& parent, PyObject* ids) {
  if (object == nullptr || !parent.sampled) return object;
  note_trace_state(object, PyTuple_GET_ITEM(ids, 4));
  if (!forgive_error()) Py_CLEAR(object);
  return object;
}

// Takes the reference to `object`, which may be null with the error set.
void keep_on(PyObject* span, PyObject* object) {
  if (object != nullptr) PyObject_SetAttr(span, words->ours, object);
  Py_XDECREF(object);
}

// For a span that we did not see start. Only one that the SDK records is known to be local: any
// other stands for a caller's, whose end we will not see. That one is noted on its span too, so
// that a forked child can tell it from the callers that it takes on itself.
PyObject* adopt(PyObject* self, PyObject* span, const Parent& parent) {
  if (!parent.known()) return new_span_object({});
  PyObject* end_time = parent.shared ? nullptr : get_field(self, Field::end_time, span);
  if (!forgive_error()) return nullptr;
  PyObject* object = end_time != nullptr
                         ? new_open_span_object(parent)
                         : new_span_object({.parent = parent, .lifetime = Lifetime::until_fork()});
  if (object != nullptr && end_time != Py_None) end_span(object);
  Py_XDECREF(end_time);
  if (object == nullptr) return nullptr;
  keep_on(span, Py_NewRef(object));
  if (!forgive_error()) Py_CLEAR(object);
  return object;
}

// A new reference to the object that stands for a context's span, or null with the error set.
PyObject* span_object_in(PyObject* self, PyObject* context) {
  PyObject* span =
      PyDict_Check(context) ? PyDict_GetItem(context, original(self, Original::span_key)) : nullptr;
  if (span == nullptr) return new_span_object({});
  PyObject* noted = PyObject_GetAttr(span, words->ours);
  if (noted != nullptr && parent_in(noted) != nullptr) return noted;
  Py_XDECREF(noted);
  if (!forgive_error()) return nullptr;
  PyObject* ids = get_field(self, Field::ids_of_any_span, span);
  const Parent parent = parent_of(ids);
  PyObject* object =
      forgive_error() ? with_trace_state(adopt(self, span, parent), parent, ids) : nullptr;
  Py_XDECREF(ids);
  return object;
}

PyObject* current_span_object(PyObject* self) {
  PyObject* context = PyObject_CallNoArgs(original(self, Original::get_current));
  PyObject* span = context != nullptr ? span_object_in(self, context) : nullptr;
  Py_XDECREF(context);
  return span;
}

// Takes both references, and gives `result` back unless there was an error.
PyObject* publishing(PyObject* span_object, PyObject* result) {
  if (span_object == nullptr || !publish_span(span_object)) Py_CLEAR(result);
  Py_XDECREF(span_object);
  return result;
}

PyObject* attach(PyObject* self, PyObject* context) {
  PyObject* token = PyObject_CallOneArg(original(self, Original::attach), context);
  return token != nullptr ? publishing(span_object_in(self, context), token) : nullptr;
}

PyObject* detach(PyObject* self, PyObject* token) {
  PyObject* result = PyObject_CallOneArg(original(self, Original::detach), token);
  return result != nullptr ? publishing(current_span_object(self), result) : nullptr;
}

struct Arguments {
  PyObject* const* values;
  Py_ssize_t positional;
  PyObject* keywords;

  [[nodiscard]] PyObject* find(Py_ssize_t position, PyObject* keyword) const {
    if (position < positional) return values[position];
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      if (PyUnicode_Compare(PyTuple_GET_ITEM(keywords, i), keyword) == 0)
        return values[positional + i];
    }
    return Py_None;
  }
};

// Zero for a name that is no text. Programs start the same few spans again and again.
SpanNameId number_of(PyObject* name, SpanNameId parent) {
  struct Recent {
    PyObject* name;  // Owned.
    SpanNameId parent;
    SpanNameId id;
  };
  static std::array<Recent, 64> recents{};
  Recent& recent =
      recents[((reinterpret_cast<std::uintptr_t>(name) >> 4U) + parent) % recents.size()];
  if (recent.name == name && recent.parent == parent && keep_span_name(recent.id)) return recent.id;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name, &size);
  if (text == nullptr) {
    PyErr_Clear();
    return 0;
  }
  const SpanNameId id = intern_span_name(parent, {text, static_cast<std::size_t>(size)});
  Py_XDECREF(std::exchange(recent, {.name = Py_NewRef(name), .parent = parent, .id = id}).name);
  return id;
}

void note_on(PyObject* span, PyObject* ids, PyObject* name, const HeldParent& held) {
  const Parent& around = held.parent;
  Parent own = parent_of(ids);
  if (!own.known()) return;
  // A disabled tracer hands back a stand-in for the span around it.
  if (own.span == around.span) return keep_on(span, new_span_object(held));
  const bool child = own.trace == around.trace;
  own.shared = child && around.shared;
  own.set_name(number_of(name, child ? around.name : 0));
  keep_on(span, with_trace_state(new_open_span_object(own), own, ids));
}

// Tracer.start_span(self, name, context=None, ...)
PyObject* start_span(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                     PyObject* keywords) {
  PyObject* span = PyObject_Vectorcall(original(self, Original::start_span), values,
                                       static_cast<std::size_t>(positional), keywords);
  if (span == nullptr) return nullptr;
  const Arguments arguments{.values = values, .positional = positional, .keywords = keywords};
  PyObject* context = arguments.find(2, words->context);
  PyObject* around = context == Py_None ? current_span_object(self) : span_object_in(self, context);
  if (const HeldParent* parent = around != nullptr ? parent_in(around) : nullptr) {
    PyObject* ids = get_field(self, Field::ids, span);
    note_on(span, ids, arguments.find(1, words->name), *parent);
    Py_XDECREF(ids);
  }
  Py_XDECREF(around);
  if (!forgive_error()) Py_CLEAR(span);
  return span;
}

// Span.end(self, ...), where `self` is the original. A processor would not hear of unsampled spans,
// nor of another provider's.
PyObject* end(PyObject* self, PyObject* const* values, Py_ssize_t positional, PyObject* keywords) {
  PyObject* noted = positional != 0 ? PyObject_GetAttr(values[0], words->ours) : nullptr;
  if (noted != nullptr) end_span(noted);
  Py_XDECREF(noted);
  if (!forgive_error()) return nullptr;
  return PyObject_Vectorcall(self, values, static_cast<std::size_t>(positional), keywords);
}

// A span processor's methods.
PyObject* on_start(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                   PyObject* /*keywords*/) {
  PyObject* links = positional != 0 ? get_field(self, Field::links, values[0]) : nullptr;
  const bool linked = links != nullptr && PyObject_IsTrue(links) == 1;
  Py_XDECREF(links);
  if (!forgive_error()) return nullptr;
  PyObject* keep_links = PyTuple_GET_ITEM(self, 1);
  return linked ? PyObject_CallOneArg(keep_links, values[0]) : Py_NewRef(Py_None);
}

PyObject* on_end(PyObject* self, PyObject* span) {
  PyObject* result = on_start(self, &span, 1, nullptr);
  if (result == nullptr) return nullptr;
  PyObject* ids = get_field(self, Field::ids, span);
  Tracer::instance().span_ended(parent_of(ids).span);
  Py_XDECREF(ids);
  if (!forgive_error()) Py_CLEAR(result);
  return result;
}

}  // namespace

nanobind::tuple span_hooks(nanobind::handle start, const nanobind::tuple& attach_detach_get,
                           nanobind::handle span_key, const nanobind::tuple& getters) {
  static std::array<PyMethodDef, 3> methods{{with_keywords("start_span", start_span),
                                             {"attach", attach, METH_O, nullptr},
                                             {"detach", detach, METH_O, nullptr}}};
  const nanobind::tuple self = nanobind::make_tuple(
      getters, start, attach_detach_get[0], attach_detach_get[1], attach_detach_get[2], span_key);
  const auto hook = [&](PyMethodDef& method) {
    return checked(PyCFunction_New(&method, self.ptr()));
  };
  return nanobind::make_tuple(checked(PyInstanceMethod_New(hook(methods[0]).ptr())),
                              hook(methods[1]), hook(methods[2]));
}

nanobind::object end_hook(nanobind::handle original_end) {
  static PyMethodDef method = with_keywords("end", end);
  return checked(PyInstanceMethod_New(checked(PyCFunction_New(&method, original_end.ptr())).ptr()));
}

nanobind::tuple processor_hooks(nanobind::handle keep_links, const nanobind::tuple& getters) {
  static std::array<PyMethodDef, 2> methods{
      {with_keywords("on_start", on_start), {"on_end", on_end, METH_O, nullptr}}};
  const nanobind::tuple self = nanobind::make_tuple(getters, keep_links);
  return nanobind::make_tuple(checked(PyCFunction_New(methods.data(), self.ptr())),
                              checked(PyCFunction_New(&methods[1], self.ptr())));
}

void initialise_span_hooks() { words = new Words; }

TraceId to_trace_id(nanobind::handle number) {
  PyObject* shift = PyLong_FromLong(64);
  PyObject* high = PyLong_Type.tp_as_number->nb_rshift(number.ptr(), shift);
  const TraceId trace{.high = high != nullptr ? PyLong_AsUnsignedLongLongMask(high) : 0,
                      .low = PyLong_AsUnsignedLongLongMask(number.ptr())};
  Py_XDECREF(high);
  Py_DECREF(shift);
  return trace;
}

}  // namespace otel_gpu::python
