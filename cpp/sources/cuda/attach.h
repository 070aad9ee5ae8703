#pragma once

#include <exception>
#include <string>
#include <vector>

namespace otel_gpu::cuda {

// Call once the tracer has started. If the program has started CUDA already this attaches now;
// otherwise the driver's own hook will. NVIDIA's wheels are looked for in `package_folders`.
void prepare(std::vector<std::string> package_folders);
// Takes the folders from `otel-gpu run`. It may run inside the driver's hook, so it makes no call
// into the driver.
void prepare_without_python();

// The file of the CUPTI that we hold, or an empty string.
const char* cupti_path();

// Whether the program has started CUDA, traced or not.
bool seen();

// Says that CUDA is not traced, and why.
void report_failure(const std::exception& error) noexcept;

}  // namespace otel_gpu::cuda
