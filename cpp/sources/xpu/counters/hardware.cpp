#include "sources/xpu/counters/hardware.h"

#include <dlfcn.h>

#include <algorithm>

#include "sources/xpu/counters/samplers.h"
#include "sources/xpu/devices.h"

namespace otel_gpu::xpu {
namespace {

class XpuHardware final : public counters::Hardware {
 public:
  XpuHardware(const LevelZero& level_zero, ze::Handle device)
      : level_zero_(level_zero), device_(device) {}

  std::unique_ptr<counters::CounterSampler> counters() override {
    return make_metric_sampler(streamer());
  }
  std::unique_ptr<counters::StallSampler> stalls() override {
    return make_stall_sampler(streamer());
  }

 private:
  [[nodiscard]] Streamer streamer() const {
    const auto card = [&](ze::Handle gpu) { return Devices::card_id(level_zero_.properties(gpu)); };
    for (ze::Handle driver : level_zero_.drivers()) {
      const auto tiles = std::ranges::count(level_zero_.gpus(driver), card(device_), card);
      if (tiles == 1) return {level_zero_, driver, device_};
    }
    throw several_tiles();
  }

  LevelZero level_zero_;
  ze::Handle device_;
};

}  // namespace

std::shared_ptr<counters::Hardware> make_hardware(const LevelZero& level_zero, ze::Handle device) {
  return std::make_shared<XpuHardware>(level_zero, device);
}

std::vector<Device> open_devices() {
  void* loader = dlopen("libze_loader.so.1", RTLD_LAZY);
  if (loader == nullptr) return {};
  const LevelZero level_zero(loader);
  if (level_zero.init(ze::kGpu) != ze::kSuccess) return {};
  Devices known(level_zero);
  std::vector<Device> devices;
  for (ze::Handle driver : level_zero.drivers()) {
    for (ze::Handle gpu : level_zero.gpus(driver)) {
      const Device& card = *known.of(gpu);
      if (std::ranges::count(devices, card.id, &Device::id) == 0) devices.push_back(card);
    }
  }
  return devices;
}

}  // namespace otel_gpu::xpu
