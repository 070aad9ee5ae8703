#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// Records what otel_gpu/recording/foreign has read from another profiler's file.
void define_replay(nanobind::module_& module);

}  // namespace otel_gpu::python
