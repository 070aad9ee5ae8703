#pragma once

#include <nanobind/nanobind.h>

// What otel_gpu/sdk/threads.py needs to hand a span from one thread to another.
namespace otel_gpu::python {

void define_inheritance(nanobind::module_& module);

}  // namespace otel_gpu::python
