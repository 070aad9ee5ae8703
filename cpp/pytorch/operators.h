#pragma once

#include <nanobind/nanobind.h>

// Makes the PyTorch operator that a thread is running the site of its launches, through the
// callbacks that PyTorch keeps for profilers.
namespace otel_gpu::pytorch {

void define_operators(nanobind::module_& module);

}  // namespace otel_gpu::pytorch
