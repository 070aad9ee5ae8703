#pragma once

#include <Python.h>

namespace otel_gpu::python {

// One of the calling thread's own Python frames. They stand still while the thread is in native
// code, so they can be read without the GIL, as long as the interpreter is not shutting down.
class PythonFrame {
 public:
  static PythonFrame innermost() noexcept;
  [[nodiscard]] PythonFrame caller() const noexcept;

  explicit operator bool() const noexcept { return frame_ != nullptr; }
  bool operator==(const PythonFrame&) const = default;

  [[nodiscard]] PyCodeObject* code() const noexcept { return code_; }
  // These three are borrowed from the code.
  [[nodiscard]] PyObject* name() const noexcept;
  [[nodiscard]] PyObject* qualified_name() const noexcept;
  [[nodiscard]] PyObject* file() const noexcept;
  // Of the instruction being run, in bytes.
  [[nodiscard]] int offset() const noexcept { return offset_; }
  // Only of a function that has one, and neither rebinds it nor shares it with a closure.
  [[nodiscard]] PyObject* first_argument() const noexcept;

 private:
  static PythonFrame at_or_above(const void* frame) noexcept;

  const void* frame_ = nullptr;
  PyCodeObject* code_ = nullptr;
  int offset_ = 0;
};

// What a weak reference points to, or None. It counts no reference, so it too needs no GIL.
PyObject* referent_of(PyObject* weak_reference) noexcept;

// Compares all of the above with CPython's public API. Nothing else here may be used unless it has
// returned true. The caller must be a Python function whose first argument is `argument`, and that
// was itself called from one, through native code.
bool python_frames_work(PyObject* argument);

}  // namespace otel_gpu::python
