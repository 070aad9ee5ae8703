#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

void define_run(nanobind::module_& module);

}  // namespace otel_gpu::python
