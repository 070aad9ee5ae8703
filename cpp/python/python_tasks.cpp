// Only CPython's internal header says whether a context was entered or is the thread's own.
#define Py_BUILD_CORE_MODULE

#include "python/python_tasks.h"

#include <Python.h>
#include <internal/pycore_context.h>

#include <utility>

#include "capture/ranges.h"

namespace otel_gpu::python {
namespace {

destructor free_context = nullptr;

// Each greenlet has a stack of Python frames of its own, whose first chunk stays for its lifetime.
Task frame_stack(const PyThreadState& thread) {
  const _PyStackChunk* chunk = thread.datastack_chunk;
  while (chunk != nullptr && chunk->previous != nullptr) chunk = chunk->previous;
  return chunk;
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
  });
}

}  // namespace otel_gpu::python
