#pragma once

#include <nanobind/nanobind.h>

namespace otel_gpu::pytorch {

// What otel_gpu/frameworks/pytorch calls.
void define_pytorch(nanobind::module_& module);

}  // namespace otel_gpu::pytorch
