#pragma once

#include <cstdint>
#include <map>

#include "model/event.h"
#include "sources/common/known_devices.h"
#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// Describes each device when its first operation arrives. No query here creates a context.
class Devices {
 public:
  Devices(const Driver& driver, const Cupti& cupti) : driver_(driver), cupti_(cupti) {}

  const Device* at(std::uint32_t ordinal) {
    auto found = devices_.find(ordinal);
    if (found == devices_.end())
      found = devices_.emplace(ordinal, known_device(describe(ordinal))).first;
    return found->second;
  }

 private:
  [[nodiscard]] Device describe(std::uint32_t ordinal) const;

  Driver driver_;
  Cupti cupti_;
  std::map<std::uint32_t, const Device*> devices_;
};

}  // namespace otel_gpu::cuda
