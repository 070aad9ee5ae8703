#pragma once

#include <Python.h>

namespace otel_gpu::pytorch {

// One of the calling thread's own Python frames. They stand still while the thread is in native
// code, so they can be read without the GIL, as long as the interpreter is not shutting down.
class PythonFrame {
 public:
  static PythonFrame innermost() noexcept;
  [[nodiscard]] PythonFrame caller() const noexcept;

  explicit operator bool() const noexcept { return frame_ != nullptr; }
  bool operator==(const PythonFrame&) const = default;

  [[nodiscard]] PyCodeObject* code() const noexcept { return code_; }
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

}  // namespace otel_gpu::pytorch
