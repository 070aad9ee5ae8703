#include "sources/cuda/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/imports.h"
#include "base/libraries_at_work.h"

namespace otel_gpu::cuda {
namespace {

constexpr int kOldestRelease = 12;
constexpr int kNewestRelease = 13;  // Record layouts may change with a major release.

void* loaded(const std::string& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD); }

std::string cupti_file(int release) { return "libcupti.so." + std::to_string(release); }

// Two copies of CUPTI clash, so if the program has one, we use that one or none.
void* programs_own_cupti() {
  for (int release = kNewestRelease; release >= kOldestRelease; --release) {
    if (void* handle = loaded(cupti_file(release))) return handle;
  }
  for (const std::string& path : loaded_paths()) {
    const std::string file = std::filesystem::path(path).filename();
    void* handle = file.starts_with("libcupti") ? loaded(path) : nullptr;
    if (handle == nullptr || dlsym(handle, "cuptiGetVersion") == nullptr) continue;
    // A wheel that bundles it adds a hash to its name.
    for (int release = kNewestRelease; release >= kOldestRelease; --release) {
      if (file.ends_with(".so." + std::to_string(release))) return handle;
    }
    throw std::runtime_error("the program has loaded " + path + ", and this otel-gpu knows CUPTI " +
                             std::to_string(kOldestRelease) + " to " +
                             std::to_string(kNewestRelease) + " only");
  }
  return nullptr;
}

// A framework that is imported later brings its own release's CUPTI, which must be the same.
std::vector<int> releases_to_try(const Driver& driver) {
  int version = 0;
  driver.get_version(&version);
  if (version / 1000 < kOldestRelease)
    throw std::runtime_error("it needs a CUDA 12 or later driver");
  if (version / 1000 == kOldestRelease) return {kOldestRelease};
  if (loaded("libcudart.so.12") != nullptr) return {kOldestRelease, kNewestRelease};
  return {kNewestRelease, kOldestRelease};
}

std::vector<std::string> paths_to_try(int release,
                                      const std::vector<std::string>& package_folders) {
  std::vector<std::string> folders;
  folders.reserve(package_folders.size());
  for (const std::string& folder : package_folders) {
    folders.push_back(folder + (release == 12 ? "/nvidia/cuda_cupti/lib/" : "/nvidia/cu13/lib/"));
  }
  folders.emplace_back();  // The loader's own search path.
  for (const char* toolkit : std::initializer_list<const char*>{
           std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda"}) {
    if (toolkit == nullptr) continue;
    folders.push_back(std::string(toolkit) + "/lib64/");
    folders.push_back(std::string(toolkit) + "/extras/CUPTI/lib64/");
  }
  for (std::string& folder : folders) folder += cupti_file(release);
  return folders;
}

void* open_cupti(const std::vector<int>& releases,
                 const std::vector<std::string>& package_folders) {
  for (const int release : releases) {
    for (const std::string& path : paths_to_try(release, package_folders)) {
      if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) return handle;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<Driver> Driver::find() {
  void* library = loaded("libcuda.so.1");
  Driver driver;
  if (library != nullptr && find_function(library, "cuDriverGetVersion", driver.get_version) &&
      find_function(library, "cuDeviceGetCount", driver.get_device_count) &&
      find_function(library, "cuDeviceGet", driver.get_device) &&
      find_function(library, "cuDeviceGetName", driver.get_name) &&
      find_function(library, "cuDeviceGetAttribute", driver.get_attribute) &&
      find_function(library, "cuDeviceGetUuid", driver.get_card_uuid) &&
      find_function(library, "cuDeviceGetUuid_v2", driver.get_instance_uuid)) {
    // Every driver that is new enough for Cupti::load has these.
    find_function(library, "cuFuncGetAttribute", driver.get_function_attribute);
    find_function(library, "cuKernelGetAttribute", driver.get_kernel_attribute);
    find_function(library, "cuStreamCreate", driver.create_stream);
    find_function(library, "cuMemAlloc_v2", driver.allocate);
    find_function(library, "cuMemsetD32Async", driver.fill);
    find_function(library, "cuThreadExchangeStreamCaptureMode", driver.exchange_capture_mode);
    return driver;
  }
  return std::nullopt;
}

bool Driver::initialised() const {
  int count = 0;
  return get_device_count(&count) == CUDA_SUCCESS;
}

Cupti Cupti::load(const Driver& driver, const std::vector<std::string>& package_folders) {
  const std::vector<int> releases = releases_to_try(driver);
  const std::string advice =
      "install it with: pip install 'otel-gpu[cuda" + std::to_string(releases[0]) + "]'";
  Cupti cupti{.handle = programs_own_cupti()};
  if (cupti.handle == nullptr) cupti.handle = open_cupti(releases, package_folders);
  if (cupti.handle == nullptr) throw SetupError("no usable CUPTI was found", advice);
  block_signals_in_threads_of(cupti.handle);

  const auto need = [&](const char* name, auto& function) {
    if (!find_function(cupti.handle, name, function)) {
      throw SetupError("this CUPTI lacks " + std::string(name), advice);
    }
  };
  need("cuptiGetResultString", cupti.get_result_string);
  need("cuptiGetTimestamp", cupti.get_timestamp);
  need("cuptiGetDeviceId", cupti.get_device_id);
  need("cuptiGetCallbackName", cupti.get_callback_name);
  need("cuptiSubscribe", cupti.subscribe);
  need("cuptiUnsubscribe", cupti.unsubscribe);
  need("cuptiEnableCallback", cupti.enable_callback);
  need("cuptiEnableDomain", cupti.enable_domain);
  need("cuptiActivityRegisterCallbacks", cupti.register_buffers);
  need("cuptiActivityRegisterTimestampCallback", cupti.register_clock);
  need("cuptiActivitySetAttribute", cupti.set_attribute);
  need("cuptiGetVersion", cupti.get_version);
  need("cuptiGetGraphNodeId", cupti.get_node_id);
  need("cuptiActivityConfigureUnifiedMemoryCounter", cupti.configure_unified_memory);
  need("cuptiActivityEnable", cupti.enable);
  need("cuptiActivityDisable", cupti.disable);
  need("cuptiActivityFlushAll", cupti.flush);
  need("cuptiActivityGetNextRecord", cupti.next_record);
  need("cuptiActivityGetNumDroppedRecords", cupti.dropped_records);
  find_function(cupti.handle, "cuptiActivityEnableDeviceGraph", cupti.enable_device_graphs);
  return cupti;
}

std::uint32_t Cupti::version() const {
  std::uint32_t version = 0;
  get_version(&version);
  return version;
}

void Cupti::check(CUptiResult result) const {
  if (result != CUPTI_SUCCESS) throw explain(result);
}

SetupError Cupti::explain(CUptiResult result) const {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return {"another profiler is using CUPTI", "run without it, or start it later"};
  const char* name = "an unknown error";
  get_result_string(result, &name);
  return {"CUPTI answered " + std::string(name),
          "check that its release suits this driver and GPU"};
}

}  // namespace otel_gpu::cuda
