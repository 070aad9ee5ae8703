#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// Stops Python's threads at a fatal signal, as lifecycle/halt.h does native ones.
void define_halt(nanobind::module_& module);

}  // namespace otel_gpu::python
