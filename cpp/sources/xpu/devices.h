#pragma once

#include <map>
#include <string>

#include "base/text.h"
#include "model/event.h"
#include "sources/common/known_devices.h"
#include "sources/xpu/counters/hardware.h"
#include "sources/xpu/level_zero.h"

namespace otel_gpu::xpu {

// The card behind each Level Zero device. For the tracer thread only, once it is made.
class Devices {
 public:
  explicit Devices(const LevelZero& level_zero) : level_zero_(level_zero) {
    for (ze::Handle driver : level_zero.drivers()) {
      for (ze::Handle gpu : level_zero.gpus(driver)) describe(gpu);
    }
  }

  const Device* of(ze::Handle handle) {
    Entry& entry = describe(handle);
    if (entry.known == nullptr) entry.known = known_device(entry.device);
    return entry.known;
  }

  // Intel's driver numbers a tile in the last byte of its card's UUID. Telemetry knows only cards.
  static std::string card_id(ze::DeviceProperties properties) {
    properties.uuid.back() = 0;
    return format_uuid(properties.uuid.data());
  }

 private:
  struct Entry {
    Device device;
    const Device* known = nullptr;
  };

  Entry& describe(ze::Handle handle) {
    const auto [place, added] = entries_.try_emplace(handle);
    if (!added) return place->second;
    const ze::DeviceProperties properties = level_zero_.properties(handle);
    Device& device = place->second.device;
    device.id = card_id(properties);
    device.hardware = make_hardware(level_zero_, handle);
    device.name = exportable(properties.name.data(), 256);
    device.index = indices_.try_emplace(device.id, entries_.size() - 1).first->second;
    return place->second;
  }

  const LevelZero& level_zero_;
  std::map<ze::Handle, Entry> entries_;
  std::map<std::string, std::uint32_t> indices_;  // Of each card's first tile.
};

}  // namespace otel_gpu::xpu
