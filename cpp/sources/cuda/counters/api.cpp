#include "sources/cuda/counters/api.h"

#include <dlfcn.h>

#include <filesystem>

#include "base/imports.h"
#include "counters/hardware.h"

namespace otel_gpu::cuda {

using counters::Refusal;
using counters::Status;

SamplingApi::SamplingApi(const Cupti& cupti) : cupti_(cupti) {
  // CUPTI asks the loader for these by name alone, which does not find them in NVIDIA's wheel.
  for (const char* library : {"libnvperf_host.so", "libnvperf_target.so"})
    dlopen(std::filesystem::path(path_of(cupti.handle)).replace_filename(library).c_str(),
           RTLD_LAZY);
}

void* symbol(void* library, const char* name) {
  if (void* function = dlsym(library, name)) return function;
  throw Refusal(Status::unavailable, "this CUDA lacks " + std::string(name),
                "use CUDA 12.6 or later");
}

CUptiResult SamplingApi::get_availability(std::size_t device,
                                          std::vector<std::uint8_t>& image) const {
  auto initialise = OTEL_GPU_PARAMS(CUpti_Profiler_Initialize_Params);
  check(OTEL_GPU_CUPTI(*this, cuptiProfilerInitialize)(&initialise));
  auto params = OTEL_GPU_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params);
  params.deviceIndex = device;
  const auto get = OTEL_GPU_CUPTI(*this, cuptiPmSamplingGetCounterAvailability);
  if (const CUptiResult result = get(&params); result != CUPTI_SUCCESS) return result;
  image.resize(params.counterAvailabilityImageSize);
  params.pCounterAvailabilityImage = image.data();
  return get(&params);
}

void SamplingApi::check(CUptiResult result) const {
  switch (result) {
    case CUPTI_SUCCESS:
      return;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      throw Refusal(Status::denied, "the driver keeps its counters for administrators",
                    "run with CAP_SYS_ADMIN, or "
                    "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_INVALID_OPERATION:  // Sampling is enabled already, in this process.
      throw Refusal(Status::busy, "another profiler or process has this GPU's counters",
                    "stop it (for DCGM: "
                    "dcgmi profile --pause)");
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      throw Refusal(Status::unavailable, "this GPU cannot be sampled",
                    "it takes a whole card from Turing on, without "
                    "MIG, vGPU or confidential computing");
    default:
      throw Refusal(Status::unavailable, cupti_.explain(result));
  }
}

}  // namespace otel_gpu::cuda
