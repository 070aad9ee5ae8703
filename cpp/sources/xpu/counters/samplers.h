#pragma once

#include <memory>

#include "counters/hardware.h"
#include "sources/xpu/counters/streamer.h"

namespace otel_gpu::xpu {

inline constexpr const char* kStallGroup = "EuStallSampling";

std::unique_ptr<counters::CounterSampler> make_metric_sampler(Streamer streamer);
std::unique_ptr<counters::StallSampler> make_stall_sampler(Streamer streamer);

}  // namespace otel_gpu::xpu
