// Only CPython's internal headers describe a frame.
#define Py_BUILD_CORE_MODULE

#include "python/python_frame.h"

#include "python/internal_headers.h"

#ifdef OTEL_GPU_KNOWS_PYTHON_INTERNALS
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

#include <cstdint>

#include "python/c_api.h"

namespace otel_gpu::python {
namespace {

using Frame = const _PyInterpreterFrame;

#if PY_VERSION_HEX >= 0x030E0000
PyObject* object_of(_PyStackRef reference) {
  constexpr std::uintptr_t kTags = 3;
  return reinterpret_cast<PyObject*>(reference.bits & ~kTags);
}
#else
PyObject* object_of(void* object) { return static_cast<PyObject*>(object); }
#endif

#if PY_VERSION_HEX >= 0x030D0000
Frame* current(const PyThreadState& thread) { return thread.current_frame; }
PyObject* executable(Frame& frame) { return object_of(frame.f_executable); }
const void* instruction(Frame& frame) { return frame.instr_ptr; }
#else
Frame* current(const PyThreadState& thread) { return thread.cframe->current_frame; }
PyObject* executable(Frame& frame) { return object_of(frame.f_code); }
const void* instruction(Frame& frame) { return frame.prev_instr; }
#endif

// The interpreter marks each entry from native code with a frame of its own.
bool runs_python([[maybe_unused]] Frame& frame) {
#if PY_VERSION_HEX >= 0x030C0000
  if (frame.owner > FRAME_OWNED_BY_FRAME_OBJECT) return false;
#endif
  return PyCode_Check(executable(frame));
}

// Only compared. The frame keeps it alive.
PyObject* code_of(PyFrameObject* frame) {
  return nanobind::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame))).ptr();
}

bool agrees(const PythonFrame& ours, PyFrameObject* theirs) {
  return ours && theirs != nullptr && reinterpret_cast<PyObject*>(ours.code()) == code_of(theirs) &&
         ours.offset() == PyFrame_GetLasti(theirs);
}

}  // namespace

PythonFrame PythonFrame::innermost() noexcept {
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  return at_or_above(thread != nullptr ? current(*thread) : nullptr);
}

PythonFrame PythonFrame::caller() const noexcept {
  return at_or_above(static_cast<Frame*>(frame_)->previous);
}

PyObject* PythonFrame::name() const noexcept { return code_->co_name; }
PyObject* PythonFrame::qualified_name() const noexcept { return code_->co_qualname; }
PyObject* PythonFrame::file() const noexcept { return code_->co_filename; }

PyObject* PythonFrame::first_argument() const noexcept {
  return object_of(static_cast<Frame*>(frame_)->localsplus[0]);
}

PythonFrame PythonFrame::at_or_above(const void* start) noexcept {
  Frame* frame = static_cast<Frame*>(start);
  while (frame != nullptr && !runs_python(*frame)) frame = frame->previous;
  PythonFrame found;
  if (frame == nullptr) return found;
  found.frame_ = frame;
  found.code_ = reinterpret_cast<PyCodeObject*>(executable(*frame));
  found.offset_ = static_cast<int>(static_cast<const char*>(instruction(*frame)) -
                                   found.code_->co_code_adaptive);
  return found;
}

PyObject* referent_of(PyObject* weak_reference) noexcept {
  return reinterpret_cast<PyWeakReference*>(weak_reference)->wr_object;
}

bool python_frames_work(PyObject* argument) {
  PyFrameObject* theirs = PyEval_GetFrame();
  // A pointer is compared before any is followed, as the fields may not be where they were.
  Frame* first = current(*PyThreadState_Get());
  if (theirs == nullptr || first == nullptr || executable(*first) != code_of(theirs)) return false;
  const PythonFrame ours = PythonFrame::innermost();
  if (!agrees(ours, theirs) || ours.first_argument() != argument) return false;
  const auto caller = nanobind::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(theirs)));
  const nanobind::object weak = checked(PyWeakref_NewRef(code_of(theirs), nullptr));
  return agrees(ours.caller(), reinterpret_cast<PyFrameObject*>(caller.ptr())) &&
         referent_of(weak.ptr()) == code_of(theirs);
}

}  // namespace otel_gpu::python
#else
// In a Python that we do not know, a thread has no frames.
namespace otel_gpu::python {

PythonFrame PythonFrame::innermost() noexcept { return {}; }
PythonFrame PythonFrame::caller() const noexcept { return {}; }
PyObject* PythonFrame::name() const noexcept { return nullptr; }
PyObject* PythonFrame::qualified_name() const noexcept { return nullptr; }
PyObject* PythonFrame::file() const noexcept { return nullptr; }
PyObject* PythonFrame::first_argument() const noexcept { return nullptr; }
PyObject* referent_of(PyObject*) noexcept { return nullptr; }
bool python_frames_work(PyObject*) { return false; }

}  // namespace otel_gpu::python
#endif
