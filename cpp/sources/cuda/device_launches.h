#pragma once

#include <string_view>

namespace otel_gpu::cuda {

// What a module's kernels can launch by themselves, where no callback sees it.
struct DeviceLaunches {
  bool kernels = false;
  bool graphs = false;
};

// Such code calls functions that the driver supplies, so they are undefined in its ELF image.
DeviceLaunches device_launches_in(std::string_view cubin) noexcept;

}  // namespace otel_gpu::cuda
