#pragma once

#include <memory>

#include "counters/hardware.h"
#include "sources/rocm/counters/service.h"

namespace otel_gpu::rocm {

// The counters only grow, so a sample is the difference between two reads by the host.
std::unique_ptr<counters::CounterSampler> make_sampler(CountingService& service);

}  // namespace otel_gpu::rocm
