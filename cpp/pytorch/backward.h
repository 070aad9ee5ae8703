#pragma once

#include <nanobind/nanobind.h>

#include "model/parent.h"

// PyTorch runs a backward pass on threads of its own, which have no span. Their launches belong to
// the span that called backward(), as long as all running passes agree on it.
namespace otel_gpu::pytorch {

// Wraps the function that starts a pass. The wrapper is native so that it adds no Python frame for
// torch.compile, tracebacks or warnings to see.
// `get_tracer` returns something other than None while a compiler is tracing the pass.
nanobind::object wrap_backward(nanobind::handle run_backward, nanobind::handle get_tracer);

bool on_backward_thread() noexcept;
Parent backward_parent() noexcept;

}  // namespace otel_gpu::pytorch
