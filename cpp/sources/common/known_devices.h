#pragma once

#include <map>
#include <string>
#include <utility>

#include "model/event.h"

namespace otel_gpu {

// The one Device of that id, so that a GPU that two sources see has one series and one busy time.
// The first description stands, but for what it lacks. Tracer thread only.
inline const Device* known_device(Device device) {
  static auto* const devices = new std::map<std::string, Device>;
  const auto [known, added] = devices->try_emplace(device.id, device);
  if (!known->second.occupancy) known->second.occupancy = std::move(device.occupancy);
  if (!known->second.hardware) known->second.hardware = std::move(device.hardware);
  return &known->second;
}

}  // namespace otel_gpu
