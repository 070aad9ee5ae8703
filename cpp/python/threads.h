#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// What keeps our threads and their descriptors apart from the program's.
void define_threads(nanobind::module_& module);

}  // namespace otel_gpu::python
