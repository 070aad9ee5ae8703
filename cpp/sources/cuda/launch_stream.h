#pragma once

#include <cupti.h>

#include <optional>

#include "sources/cuda/calls.h"

namespace otel_gpu::cuda {

// The stream that a call names, if it launches one kernel.
inline std::optional<const void*> launch_stream(Call call, const void* parameters) noexcept {
  if (call == Call::kernel) return static_cast<const cuLaunchKernel_params*>(parameters)->hStream;
  if (call != Call::kernel_ex) return std::nullopt;
  const CUlaunchConfig* config = static_cast<const cuLaunchKernelEx_params*>(parameters)->config;
  if (config == nullptr) return std::nullopt;
  return config->hStream;
}

}  // namespace otel_gpu::cuda
