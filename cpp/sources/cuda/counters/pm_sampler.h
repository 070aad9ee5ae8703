#pragma once

#include <cstdint>
#include <memory>

#include "counters/hardware.h"
#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// CUPTI's PM sampling: the device writes its counters to a buffer on a timer of its own.
std::unique_ptr<counters::CounterSampler> make_pm_sampler(const Cupti& cupti, std::uint32_t device);

}  // namespace otel_gpu::cuda
