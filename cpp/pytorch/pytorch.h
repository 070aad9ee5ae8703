#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// What otel_gpu/frameworks/pytorch.py calls.
void define_pytorch(nanobind::module_& module);

}  // namespace otel_gpu::python
