#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// What a process knows of its job, and hears from outside.
void define_process(nanobind::module_& module);

}  // namespace otel_gpu::python
