#include "sources/rocm/counters/service.h"

#include "base/imports.h"
#include "counters/hardware.h"

namespace otel_gpu::rocm {

using counters::Refusal;

CountingService::CountingService(const Sdk& sdk, Handle agent)
    : CountingFunctions{}, sdk(sdk), agent(agent) {
  if (sdk.version() < sdk_version(1, 0, 0))
    throw Refusal(counters::Status::unavailable, "AMD's counters need ROCm 7 or later");
  const OpenLibrary library = open_loaded(file_of(reinterpret_cast<void*>(sdk.create_context)));
#define BIND(name) require_function(library.get(), "rocprofiler_" #name, name)
  BIND(iterate_agent_supported_counters);
  BIND(query_counter_info);
  BIND(query_record_counter_id);
  BIND(create_counter_config);
  BIND(configure_device_counting_service);
  BIND(sample_device_counting_service);
#undef BIND
}

void CountingService::register_with_sdk() {
  context = sdk.new_context();
  const auto choose = [](Handle context, Handle, SetCounterConfig* set, void* service) {
    set(context, static_cast<const CountingService*>(service)->config);
  };
  check(configure_device_counting_service(context, 0, agent, choose, this));
}

void CountingService::check(Status status) const {
  if (status == kPermissionDenied) {
    throw Refusal(counters::Status::denied, "the driver refuses its counters",
                  "run with CAP_PERFMON");
  }
  if (status == kContextConflict || status == kDispatchConflict) {
    throw Refusal(counters::Status::busy, "another profiler has this GPU's counters", "stop it");
  }
  sdk.check(status);
}

}  // namespace otel_gpu::rocm
