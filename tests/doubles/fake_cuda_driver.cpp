// libcuda.so.1 for tests: two made-up H100s, and the injection hook of the real cuInit.

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

namespace {

std::atomic<bool> initialised{false};

CUresult uuid_of(CUuuid* uuid, CUdevice device) {
  std::memset(uuid, 0xA0 + device, sizeof *uuid);
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  if (initialised) return CUDA_SUCCESS;
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    if (void* library = dlopen(path, RTLD_NOW)) {
      reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
    }
  }
  initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  const char* wanted = std::getenv("FAKE_CUDA_VERSION");
  *version = wanted != nullptr ? std::stoi(wanted) : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 2;
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  static_cast<void>(std::snprintf(name, static_cast<std::size_t>(size), "Fake H100"));
  return CUDA_SUCCESS;
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return uuid_of(uuid, device); }
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) { return uuid_of(uuid, device); }

// A function's handle is its name, and those that begin with "spill" do.
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute /*attribute*/, CUfunction function) {
  *value = std::string(reinterpret_cast<const char*>(function)).starts_with("spill") ? 800 : 0;
  return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int* /*value*/, CUfunction_attribute /*attribute*/,
                              CUkernel /*kernel*/, CUdevice /*device*/) {
  return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* /*mode*/) { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* /*stream*/, unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr* /*address*/, std::size_t /*bytes*/) { return CUDA_SUCCESS; }

CUresult cuMemsetD32Async(CUdeviceptr /*address*/, unsigned value, std::size_t words,
                          CUstream /*stream*/) {
  void* fill = dlsym(dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD), "fake_driver_fill");
  reinterpret_cast<void (*)(unsigned, std::size_t)>(fill)(value, words * sizeof value);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  static const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
  };
  const auto found = values.find(attribute);
  if (found == values.end()) return CUDA_ERROR_INVALID_VALUE;
  *value = found->second;
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
