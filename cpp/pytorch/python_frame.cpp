// Only CPython's internal headers describe a frame.
#define Py_BUILD_CORE_MODULE

#include "pytorch/python_frame.h"

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

#include <cstdint>

namespace otel_gpu::pytorch {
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

}  // namespace

PythonFrame PythonFrame::innermost() noexcept {
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  return at_or_above(thread != nullptr ? current(*thread) : nullptr);
}

PythonFrame PythonFrame::caller() const noexcept {
  return at_or_above(static_cast<Frame*>(frame_)->previous);
}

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

}  // namespace otel_gpu::pytorch
