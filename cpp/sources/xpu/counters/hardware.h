#pragma once

#include <memory>
#include <vector>

#include "model/event.h"
#include "sources/xpu/level_zero.h"

namespace otel_gpu::xpu {

std::shared_ptr<counters::Hardware> make_hardware(const LevelZero& level_zero, ze::Handle device);

// Starts Level Zero, so it is for a process of our own only. Empty where there is none.
std::vector<Device> open_devices();

}  // namespace otel_gpu::xpu
