#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/event.h"

namespace otel_gpu::cuda {

struct Cupti;

std::shared_ptr<counters::Hardware> make_hardware(const Cupti& cupti, std::uint32_t device);

// Starts the driver, so it is for a process of our own only. Empty where there is none.
std::vector<Device> open_devices(const std::vector<std::string>& package_folders);

}  // namespace otel_gpu::cuda
