// Only CPython's internal header says whether a context was entered or is the thread's own.
#define Py_BUILD_CORE_MODULE

#include "python/python_tasks.h"

#include "python/internal_headers.h"

#ifdef OTEL_GPU_KNOWS_PYTHON_INTERNALS
#include <internal/pycore_context.h>

#include <utility>

#include "capture/ranges.h"
#include "python/c_api.h"

namespace otel_gpu::python {
namespace {

destructor free_context = nullptr;
Task last_freed = nullptr;  // Guarded by the GIL.

// Each greenlet has a stack of Python frames of its own, whose first chunk stays for its lifetime.
Task frame_stack(const PyThreadState& thread) {
  const _PyStackChunk* chunk = thread.datastack_chunk;
  while (chunk != nullptr && chunk->previous != nullptr) chunk = chunk->previous;
  return chunk;
}

// It compares the fields before python_tasks() follows them, as they may not be where they were.
bool finds_entered(nanobind::handle outer, nanobind::handle inner) {
  const auto* fields = reinterpret_cast<const PyContext*>(inner.ptr());
  if (fields->ctx_entered != 0) return false;
  const EnteredContext in_outer(outer);
  const EnteredContext in_inner(inner);
  if (static_cast<Task>(fields->ctx_prev) != outer.ptr()) return false;
  const TaskChain chain = python_tasks();
  // Python code is calling us, so this thread has a stack of frames.
  return chain.running() == inner.ptr() && chain.is_inside(outer.ptr()) &&
         chain.outermost() != nullptr;
}

}  // namespace

// Every event loop runs a task's steps in that task's context, and only this thread changes which
// contexts it has entered. The context that a thread or a greenlet has of its own cannot stand for
// it, because that one is made on first use, which may come between a push and its pop.
TaskChain python_tasks() noexcept {
  TaskChain chain;
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return chain;
  const auto* context = reinterpret_cast<const PyContext*>(thread->context);
  // The limit also ends a cycle, which a greenlet makes by entering the context that it was given.
  for (; context != nullptr && context->ctx_entered != 0 && chain.size() < TaskChain::kMaxSize - 1;
       context = context->ctx_prev)
    chain.add_outer(context);
  chain.add_outer(frame_stack(*thread));
  return chain;
}

// The next task's context takes the address of the last one that was freed, and would take over a
// range that was left open. A push has no GIL, so it can hold no reference to prevent that.
void report_ended_tasks() noexcept {
  free_context = std::exchange(PyContext_Type.tp_dealloc, [](PyObject* context) {
    ranges::task_ended(context);
    free_context(context);
    last_freed = context;
  });
}

bool python_tasks_work() {
  nanobind::object inner = checked(PyContext_New());
  if (!finds_entered(checked(PyContext_New()), inner)) return false;
  const Task task = inner.ptr();
  inner.reset();
  return last_freed == task;
}

}  // namespace otel_gpu::python
#else
namespace otel_gpu::python {

TaskChain python_tasks() noexcept { return {}; }
void report_ended_tasks() noexcept {}
bool python_tasks_work() { return false; }

}  // namespace otel_gpu::python
#endif
