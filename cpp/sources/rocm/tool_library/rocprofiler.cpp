// The library that ROCP_TOOL_LIBRARIES names. It is apart from the tracer because ROCm looks for
// this symbol in the whole process, and aborts if it finds one where rocprofiler-sdk is missing.

#include "sources/rocm/attach.h"

extern "C" OTEL_GPU_API otel_gpu::rocm::ConfigureResult* rocprofiler_configure(
    std::uint32_t version, const char* /*version_text*/, std::uint32_t /*priority*/,
    void* /*client*/) {
  return otel_gpu::rocm::configure(__builtin_return_address(0), version);
}
