#include "python/current_span.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <thread>
#include <utility>

#include "base/log.h"
#include "capture/current_parent.h"
#include "capture/tracer.h"
#include "python/context_map.h"
#include "python/parent_provider.h"
#include "python/python_tasks.h"

namespace otel_gpu::python {
namespace {

// An owner ends its span's lifetime. The others only look at it.
enum class Role : std::uint8_t { owner, copy, inherited };

// The ContextVars' value. Never changed once it is published.
struct SpanObject {
  PyObject base;
  HeldParent held;
  std::uint64_t generation;
  Role role;
  TraceStateHold trace_state;  // Launches do not read it.
};

PyTypeObject* span_type = nullptr;
PyObject* variable = nullptr;
PyObject* inherited_variable = nullptr;

std::atomic<bool> reading{false};
std::atomic<int> readers{0};
// Written only while no one is reading.
std::uint64_t generation = 0;
Parent default_parent;
bool can_read_contexts = false;

// What this thread found last, and where.
struct Cache {
  context_map::Version version;
  std::uint64_t generation = 0;
  HeldParent held;
  RangeId linked_step = 0;
};
thread_local Cache cache;

// The span that the process inherited is around all of it, so steps go inside that one.
bool is_the_programs(const Parent& span) {
  return span.span != 0 && span.span != default_parent.span;
}

HeldParent find_span(PyObject* context) {
  HeldParent found;
  context_map::find(context, span_type, [&](PyObject* object) {
    const auto* span = reinterpret_cast<const SpanObject*>(object);
    if (span->generation != generation || !is_the_programs(span->held.parent)) return false;
    found = span->held;
    return span->role != Role::inherited;  // The thread's own span goes before an inherited one.
  });
  return found;
}

// The program's span, which may have ended, or none.
HeldParent own_span() {
  const context_map::Version version = context_map::current();
  if (version.context == nullptr) return {};
  Cache& last = cache;
  if (last.version != version || last.generation != generation) {
    last = {.version = version,
            .generation = generation,
            .held = can_read_contexts ? find_span(version.context) : HeldParent{}};
  }
  return last.held;
}

// A step's parent has no room for a second span, so the link goes in a note of its own.
void link_step(RangeId step_or_phase, const Parent& ended) {
  if (std::exchange(cache.linked_step, step_or_phase) != step_or_phase)
    Tracer::instance().note_range({.parent = ended, .id = step_or_phase});
}

// `span` is none, or has ended.
Parent parent_under_no_open_span(const Parent& span, Purpose purpose) {
  if (const std::optional<Parent> provided = provided_parent(purpose)) {
    if (span.ended && provided->range != 0) link_step(provided->range, span);
    return *provided;
  }
  // A process that was told not to sample must not start traces of its own.
  const bool silenced = default_parent.known() && !default_parent.sampled;
  return span.ended && !silenced ? span : default_parent;
}

// Gives an empty result once the interpreter may be freeing its threads' states.
template <class Read>
auto read_thread_state(Read read) -> decltype(read()) {
  // Or busy launching threads could keep stop_reading_spans() from ever seeing no reader.
  if (!reading) return {};
  ++readers;
  const auto result = reading ? read() : decltype(read()){};
  --readers;
  return result;
}

PyObject* new_object(const HeldParent& held, Role role) {
  SpanObject* span = PyObject_New(SpanObject, span_type);
  if (span == nullptr) return nullptr;
  span->held = held;
  span->generation = generation;
  span->role = role;
  std::construct_at(&span->trace_state, held.parent.link());
  return &span->base;
}

void free_object(PyObject* object) {
  end_span(object);
  std::destroy_at(&reinterpret_cast<SpanObject*>(object)->trace_state);
  PyObject_Free(object);
  Py_DECREF(span_type);
}

PyObject* set_variable(PyObject* which, PyObject* value) {
  PyObject* token = PyContextVar_Set(which, value);
  cache.version = {};
  return token;
}

// Switches on each way of reading CPython's internals that passes its test.
void check_python() {
  can_read_contexts = context_map::works();
  if (!can_read_contexts)
    warn("GPU work is not put under the program's spans: this Python's contexts cannot be read");
  if (python_tasks_work()) {
    set_task_reader([]() noexcept { return read_thread_state(python_tasks); });
  } else {
    warn("a range covers its whole thread: this Python's tasks and greenlets cannot be told apart");
  }
}

}  // namespace

void initialise_current_span() {
  // A span that holds one can still be pickled or copied: the copy holds False.
  static std::array<PyMethodDef, 2> methods{
      {{"__reduce__", [](PyObject*, PyObject*) { return Py_BuildValue("O()", &PyBool_Type); },
        METH_NOARGS, nullptr}}};
  static std::array<PyType_Slot, 3> slots{
      {{Py_tp_methods, methods.data()}, {Py_tp_dealloc, reinterpret_cast<void*>(free_object)}}};
  static PyType_Spec spec{.name = "otel_gpu._native.Span",
                          .basicsize = sizeof(SpanObject),
                          .itemsize = 0,
                          .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          .slots = slots.data()};
  span_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  variable = PyContextVar_New("otel_gpu_span", nullptr);
  inherited_variable = PyContextVar_New("otel_gpu_inherited_span", nullptr);
  if (span_type == nullptr || variable == nullptr || inherited_variable == nullptr)
    throw nanobind::python_error();
  pthread_atfork(nullptr, nullptr, [] {
    readers = 0;
    Lifetime::end_all();
  });
  set_parent_reader(read_parent);
  report_ended_tasks();
}

void start_reading_spans(const Parent& process_parent) {
  stop_reading_spans();
  if (generation++ == 0) check_python();
  default_parent = process_parent;
  reading = true;
}

void stop_reading_spans() {
  reading = false;
  while (readers != 0) std::this_thread::yield();
}

PyObject* new_span_object(const HeldParent& held) { return new_object(held, Role::copy); }

PyObject* new_open_span_object(const Parent& parent) {
  const Lifetime lifetime = Lifetime::start();
  PyObject* object = new_object({.parent = parent, .lifetime = lifetime}, Role::owner);
  if (object == nullptr) lifetime.end();
  return object;
}

void set_trace_state(PyObject* span_object, const TraceState& state) {
  auto* span = reinterpret_cast<SpanObject*>(span_object);
  span->trace_state = TraceStateHold(span->held.parent.link(), state);
}

void end_span(PyObject* object) {
  const auto* span = reinterpret_cast<const SpanObject*>(object);
  if (Py_TYPE(object) == span_type && span->role == Role::owner) span->held.lifetime.end();
}

const HeldParent* parent_in(PyObject* object) {
  const auto* span = reinterpret_cast<const SpanObject*>(object);
  return Py_TYPE(object) == span_type && span->generation == generation ? &span->held : nullptr;
}

bool publish_span(PyObject* span_object) {
  PyObject* token = set_variable(variable, span_object);
  Py_XDECREF(token);
  return token != nullptr;
}

bool under_span() { return own_span().now().known(); }

Lifetime current_lifetime() { return own_span().lifetime; }

PyObject* span_to_inherit(bool local_only) {
  const HeldParent span = reading ? own_span() : HeldParent{};
  const bool wanted = local_only ? span.lifetime.can_end() : span.parent.known();
  return wanted ? new_object(span, Role::inherited) : Py_NewRef(Py_None);
}

PyObject* inherit_span(PyObject* span_or_none) {
  return set_variable(inherited_variable, span_or_none);
}

void stop_inheriting(PyObject* token) {
  PyContextVar_Reset(inherited_variable, token);
  cache.version = {};
}

Parent read_parent(Purpose purpose) noexcept {
  return read_thread_state([&] {
    const Parent parent = own_span().now();
    return parent.known() ? parent : parent_under_no_open_span(parent, purpose);
  });
}

}  // namespace otel_gpu::python
