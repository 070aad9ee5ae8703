#include "python/current_span.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <string_view>
#include <thread>
#include <utility>

#include "capture/current_parent.h"
#include "capture/tracer.h"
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
};

PyTypeObject* span_type = nullptr;
PyObject* variable = nullptr;
PyObject* inherited_variable = nullptr;

std::atomic<bool> reading{false};
std::atomic<int> readers{0};
// Written only while no one is reading.
std::uint64_t generation = 0;
Parent default_parent;

// What this thread found last, and where. Entering or leaving a context changes its version.
struct Cache {
  std::uint64_t state_id = 0;
  std::uint64_t context_version = 0;
  const PyObject* context = nullptr;
  std::uint64_t generation = 0;
  HeldParent held;
  RangeId linked_step = 0;
};
thread_local Cache cache;

// The span that the process inherited is around all of it, so steps go inside that one.
bool is_the_programs(const Parent& span) {
  return span.span != 0 && span.span != default_parent.span;
}

// A context's map is immutable and only its own thread replaces it, so that thread can walk it with
// the collector's traversal: no reference count is touched and no private layout assumed.
int find_span(PyObject* object, void* found) {
  const PyTypeObject* type = Py_TYPE(object);
  if (type == span_type) {
    const auto* span = reinterpret_cast<const SpanObject*>(object);
    if (span->generation != generation || !is_the_programs(span->held.parent)) return 0;
    *static_cast<HeldParent*>(found) = span->held;
    return span->role != Role::inherited ? 1 : 0;  // The thread's own span goes before that one.
  }
  // Another thread may rename a class, so only static types' names are read.
  const bool map_node = (type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 &&
                        std::string_view(type->tp_name).starts_with("hamt");
  return map_node ? type->tp_traverse(object, find_span, found) : 0;
}

// The program's span, which may have ended, or none.
HeldParent own_span() {
  const PyThreadState* state = PyGILState_GetThisThreadState();
  if (state == nullptr || state->context == nullptr) return {};
  Cache& last = cache;
  if (last.context != state->context || last.context_version != state->context_ver ||
      last.state_id != state->id || last.generation != generation) {
    last = {.state_id = state->id,
            .context_version = state->context_ver,
            .context = state->context,
            .generation = generation,
            .held = {}};
    Py_TYPE(state->context)->tp_traverse(state->context, find_span, &last.held);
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
  return &span->base;
}

void free_object(PyObject* object) {
  end_span(object);
  PyObject_Free(object);
  Py_DECREF(span_type);
}

PyObject* set_variable(PyObject* which, PyObject* value) {
  PyObject* token = PyContextVar_Set(which, value);
  cache.context = nullptr;
  return token;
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
  set_task_reader([]() noexcept { return read_thread_state(python_tasks); });
  report_ended_tasks();
}

void start_reading_spans(const Parent& process_parent) {
  stop_reading_spans();
  ++generation;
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
  cache.context = nullptr;
}

Parent read_parent(Purpose purpose) noexcept {
  return read_thread_state([&] {
    const Parent parent = own_span().now();
    return parent.known() ? parent : parent_under_no_open_span(parent, purpose);
  });
}

}  // namespace otel_gpu::python
