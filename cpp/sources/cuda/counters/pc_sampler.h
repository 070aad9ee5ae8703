#pragma once

#include <cstdint>
#include <memory>

#include "counters/hardware.h"
#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// Stall sampling follows the program's contexts and modules, through these resource callbacks.
bool stalls_want(CUpti_CallbackId id);
void note_for_stalls(const Cupti& cupti, CUpti_CallbackId id,
                     const CUpti_ResourceData& data) noexcept;

std::unique_ptr<counters::StallSampler> make_pc_sampler(std::uint32_t device);

}  // namespace otel_gpu::cuda
