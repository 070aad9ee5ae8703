#include "sources/rocm/counters/hardware.h"

#include <exception>

#include "base/imports.h"
#include "counters/hardware.h"
#include "model/options.h"
#include "sources/rocm/agents.h"
#include "sources/rocm/counters/sampler.h"

namespace otel_gpu::rocm {
namespace {

using counters::Refusal;

class RocmHardware final : public counters::Hardware {
 public:
  RocmHardware(const Sdk& sdk, Handle agent) : sdk_(sdk), agent_(agent) {
    if (options().counters.empty()) return;
    try {
      service().register_with_sdk();
    } catch (const std::exception&) {
      failure_ = std::current_exception();  // It is told if the program uses this GPU.
    }
  }

  std::unique_ptr<counters::CounterSampler> counters() override {
    if (failure_) std::rethrow_exception(failure_);
    return make_sampler(service());
  }

  std::unique_ptr<counters::StallSampler> stalls() override {
    throw Refusal(counters::Status::unavailable,
                  "stalls are sampled on NVIDIA and Intel GPUs only");
  }

 private:
  CountingService& service() {
    if (!service_) service_ = std::make_unique<CountingService>(sdk_, agent_);
    return *service_;
  }

  Sdk sdk_;
  Handle agent_;
  std::unique_ptr<CountingService> service_;
  std::exception_ptr failure_;
};

}  // namespace

std::shared_ptr<counters::Hardware> make_hardware(const Sdk& sdk, Handle agent) {
  return std::make_shared<RocmHardware>(sdk, agent);
}

std::vector<Device> open_devices(const std::string& sdk_path) {
  void* library = dlopen(sdk_path.c_str(), RTLD_LAZY);
  if (library == nullptr) throw std::runtime_error(dlerror());
  Status (*get_version)(std::uint32_t*, std::uint32_t*, std::uint32_t*) = nullptr;
  require_function(library, "rocprofiler_get_version", get_version);
  std::uint32_t major = 0, minor = 0, patch = 0;
  get_version(&major, &minor, &patch);
  return Agents(Sdk(reinterpret_cast<void*>(get_version), sdk_version(major, minor, patch)))
      .with_counters();
}

}  // namespace otel_gpu::rocm
