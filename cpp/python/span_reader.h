#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::python {

// Reads a recording's spans for `otel-gpu report`. Python's protobuf objects cost a microsecond for
// each attribute, and a recording has tens of millions.
void define_span_reader(nanobind::module_& module);

}  // namespace otel_gpu::python
