#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "sources/rocm/sdk.h"

namespace otel_gpu::rocm {

// The machine's GPUs. The SDK reads them from the kernel's files, without starting the runtime.
class Agents {
 public:
  explicit Agents(const Sdk& sdk);

  // Null for a CPU. Tracer thread only.
  const Device* gpu(Handle agent);
  // Nothing unless just one GPU has that bus, device and function.
  [[nodiscard]] std::optional<Device> at_pci_location(std::uint32_t location) const;
  [[nodiscard]] std::vector<Device> with_counters() const;

 private:
  struct Gpu {
    Handle agent;
    std::uint32_t pci_location;
    Device description;
    const Device* device = nullptr;
  };

  std::vector<Gpu> gpus_;
};

}  // namespace otel_gpu::rocm
