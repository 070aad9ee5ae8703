#pragma once

#include <string>
#include <vector>

#include "base/api.h"

namespace otel_gpu::cuda {

// Call once the tracer has started. If the program has started CUDA already this attaches now;
// otherwise the driver's own hook will. NVIDIA's wheels are looked for in `package_folders`.
OTEL_GPU_API void prepare(std::vector<std::string> package_folders);
// The same with no call into the driver, for use inside its hook.
void look_in(std::vector<std::string> package_folders);

// The file of the CUPTI that we hold, or an empty string.
OTEL_GPU_API const char* cupti_path();

// Whether the program has started CUDA, traced or not.
OTEL_GPU_API bool seen();

}  // namespace otel_gpu::cuda
