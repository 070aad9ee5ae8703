#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/event.h"
#include "sources/rocm/sdk.h"

namespace otel_gpu::rocm {

// With counters asked for, this must be called while the SDK initialises us.
std::shared_ptr<counters::Hardware> make_hardware(const Sdk& sdk, Handle agent);

// The GPUs of the SDK in that file, for a process of our own.
std::vector<Device> open_devices(const std::string& sdk_path);

}  // namespace otel_gpu::rocm
