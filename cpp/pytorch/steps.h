#pragma once

#include <nanobind/nanobind.h>

#include "model/parent.h"

// Gives each thread that trains a TrainingLoop, and feeds it PyTorch's calls and launches.
namespace otel_gpu::pytorch {

void define_steps(nanobind::module_& module);

// The calling thread's phase or step, for a launch under no span.
Parent step_parent(Purpose purpose) noexcept;

// These need the GIL. The first one's result is for the second.
std::uint64_t backward_started() noexcept;
void backward_ended(std::uint64_t started) noexcept;

}  // namespace otel_gpu::pytorch
