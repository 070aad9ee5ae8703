// A trace function stops each thread at its next line or call, and gives the GIL up. A thread that
// is inside code whose locks we need, such as the SDK, goes on until it has left that code.

#include "python/halt.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <span>

#include "lifecycle/halt.h"
#include "lifecycle/termination.h"
#include "python/python_frame.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

// A tuple of how the paths of the needed code start. The first is the file in which our own threads
// start. Null if frames cannot be read.
PyObject* needed_paths = nullptr;

PyThreadState* this_thread() {
  return Py_IsInitialized() != 0 ? PyGILState_GetThisThreadState() : nullptr;
}

bool is_in(const PythonFrame& frame, PyObject* path) {
  return PyUnicode_Tailmatch(frame.file(), path, 0, PY_SSIZE_T_MAX, -1) == 1;
}

// This counts no reference, so it needs no GIL.
bool runs_needed_code() {
  if (this_thread() == nullptr) return false;
  if (needed_paths == nullptr) return true;
  const std::span paths(&PyTuple_GET_ITEM(needed_paths, 0),
                        static_cast<std::size_t>(PyTuple_GET_SIZE(needed_paths)));
  for (PythonFrame frame = PythonFrame::innermost(); frame; frame = frame.caller()) {
    if (std::ranges::any_of(paths, [&](PyObject* path) { return is_in(frame, path); })) return true;
    // This function of importlib holds the lock that every import needs.
    if (PyUnicode_CompareWithASCIIString(frame.name(), "_find_spec") == 0) return true;
  }
  return false;
}

bool is_our_thread() {
  PythonFrame outermost;
  for (PythonFrame frame = PythonFrame::innermost(); frame; frame = frame.caller())
    outermost = frame;
  return outermost && is_in(outermost, PyTuple_GET_ITEM(needed_paths, 0));
}

void unhook_this_thread() {
  PyEval_SetTrace(nullptr, nullptr);
  PyEval_SetProfile(nullptr, nullptr);
}

int on_event(PyObject* /*self*/, PyFrameObject* /*frame*/, int /*event*/, PyObject* /*argument*/) {
  if (!runs_needed_code()) halt::stay();
  // The hooks would slow the delivery down.
  if (needed_paths == nullptr || is_our_thread()) unhook_this_thread();
  return 0;
}

#if PY_VERSION_HEX < 0x030C0000
// A thread's hooks are plain fields, so its signal handler can set them without the GIL. The thread
// that has the GIL may be setting them too.
void hook(PyThreadState& thread) {
  std::atomic_ref(thread.c_tracefunc) = on_event;
  std::atomic_ref(thread.c_profilefunc) = on_event;
  if (thread.tracing == 0) std::atomic_ref(thread.cframe->use_tracing) = 255;
}

void hook_all_threads() {
  for (PyThreadState* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
       thread != nullptr; thread = PyThreadState_Next(thread))
    hook(*thread);
}

void alert() {}
#else
// Hooks rewrite the bytecode, which needs the GIL. Waiting for that would let the program run on,
// so we leave them to whichever thread has it, as a pending call.
constexpr Nanos kLongestWait = 200 * kMillisecond;
std::atomic<bool> alerted{false};

// The public function reaches the main thread alone.
const auto add_pending_call =
    reinterpret_cast<int (*)(PyInterpreterState*, int (*)(void*), void*, int)>(
        dlsym(RTLD_DEFAULT, "_PyEval_AddPendingCall"));

void hook_all_threads() {
  PyEval_SetTraceAllThreads(on_event, nullptr);
  PyEval_SetProfileAllThreads(on_event, nullptr);
}

void alert() {
  if (alerted) return;
  const auto call = [](void*) { return hook_all_threads(), 0; };
  if (add_pending_call != nullptr && Py_IsInitialized() != 0)
    add_pending_call(PyInterpreterState_Main(), call, nullptr, 0);
  alerted = true;
}

// Not for long, since this thread may hold a lock that alert() needs.
void hook(PyThreadState& /*thread*/) {
  const timespec moment{.tv_sec = 0, .tv_nsec = kMillisecond};
  while (!alerted && now() - termination::requested_at() < kLongestWait)
    nanosleep(&moment, nullptr);
}
#endif

void hook_this_thread() {
  if (PyThreadState* thread = this_thread()) hook(*thread);
}

void release_gil() {
  if (this_thread() != nullptr && PyGILState_Check() != 0) PyEval_SaveThread();
}

}  // namespace

void define_halt(nb::module_& module) {
  static const halt::Interpreter interpreter{.code = reinterpret_cast<void*>(PyType_Type.tp_call),
                                             .alert = alert,
                                             .hook_this_thread = hook_this_thread,
                                             .runs_needed_code = runs_needed_code,
                                             .release_lock = release_gil};
  halt::set_interpreter(&interpreter);
  module.def("halt_outside", [](const nb::tuple& paths) {
    if (needed_paths == nullptr && python_frames_work(paths.ptr()))
      needed_paths = Py_NewRef(paths.ptr());
  });
  // For os._exit, and for the threads that block the signal which stops the others.
  module.def("halt_python_threads", [] {
    PyGC_Disable();  // A finalizer of the program's could wait for a thread that has stopped.
    hook_all_threads();
    unhook_this_thread();
  });
}

}  // namespace otel_gpu::python
