#pragma once

#include <optional>

#include "model/names.h"
#include "sources/cuda/devices.h"
#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// Chooses the counters. CUPTI wants this after cuInit, and before their kind is enabled.
CUptiResult configure_unified_memory(const Cupti& cupti);

// Times are still on CUPTI's clock. Nothing for a counter that we did not ask for.
std::optional<Event> decode_unified_memory(const CUpti_Activity& record, Devices& devices,
                                           Names& names);

}  // namespace otel_gpu::cuda
