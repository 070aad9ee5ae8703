#pragma once

#include <Python.h>

#include <cstdint>
#include <string>

#include "python/python_frame.h"
#include "pytorch/torch_abi.h"

namespace otel_gpu::pytorch::torch {

inline constexpr const char* kSetGradEnabled = "_ZN3c108GradMode11set_enabledEb";

// The PyTorch that the program has imported. We neither link it nor build against it.
struct Library {
  // Of the calling thread.
  bool (*grad_enabled)();
  void (*set_grad_enabled)(bool);
  std::uint64_t (*nodes_made)();
  int (*enter_autocast)();
  int (*leave_autocast)();                            // Returns the new depth.
  bool (*autocast_enabled)(std::int8_t device_type);  // Null before 2.4.

  // The profiler's, which only operators need.
  std::uint64_t (*thread_id)();
  CallbackHandle (*add_callback)(RecordFunctionCallback);
  void (*disable_callback)(CallbackHandle);
  void (*enable_callback)(CallbackHandle);
  const char* (*name_of)(const RecordFunction*);
  bool (*is_async)(const RecordFunction*);

  PyObject* folder;       // Of its Python files.
  PyObject* our_folder;   // Of our wrappers around them.
  PyObject* module_call;  // The code of Module.__call__.

  // Whether the thread is in an operator whose arguments autocast casts.
  [[nodiscard]] bool in_autocast_operator() const noexcept;

  [[nodiscard]] bool calls_module(const python::PythonFrame& frame) const noexcept {
    return reinterpret_cast<PyObject*>(frame.code()) == module_call;
  }
};

// Both need the GIL, and return the name of something that is missing, or an empty text.
// `extension` is the file of torch._C.
std::string open(const char* extension, PyObject* folder, PyObject* our_folder,
                 PyObject* module_call);
// After open(), finds the profiler's functions.
std::string open_profiler();

// Only once open() has succeeded.
const Library& library() noexcept;

}  // namespace otel_gpu::pytorch::torch
