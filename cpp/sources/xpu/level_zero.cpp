#include "sources/xpu/level_zero.h"

#include <functional>
#include <stdexcept>

#include "base/imports.h"
#include "base/problems.h"

namespace otel_gpu::xpu {

LevelZero::LevelZero(void* library) : handle(library) {
  require_function(handle, "zeInit", init);
  require_function(handle, "zesInit", init_management);
  require_function(handle, "zeDriverGet", get_drivers);
  require_function(handle, "zeDeviceGet", get_devices);
  require_function(handle, "zeDeviceGetProperties", get_device_properties);
  require_function(handle, "zeCommandListGetDeviceHandle", get_list_device);
  require_function(handle, "zeCommandListGetContextHandle", get_list_context);
  require_function(handle, "zeCommandListIsImmediate", is_immediate);
  require_function(handle, "zeContextCreate", create_context);
  require_function(handle, "zeEventPoolCreate", create_event_pool);
  require_function(handle, "zeEventPoolGetFlags", get_event_pool_flags);
  require_function(handle, "zeEventCreate", create_event);
  require_function(handle, "zeEventHostSignal", signal_event);
  require_function(handle, "zeEventHostReset", reset_event);
  require_function(handle, "zeEventHostSynchronize", await_event);
  require_function(handle, "zelTracerCreate", create_tracer);
  require_function(handle, "zelTracerSetEnabled", enable_tracer);
  require_function(handle, "zelDisableTracingLayer", disable_tracing_layer);
}

std::vector<ze::Handle> LevelZero::drivers() const { return list_all(get_drivers); }

std::vector<ze::Handle> LevelZero::gpus(ze::Handle driver) const {
  std::vector<ze::Handle> devices = list_all(std::bind_front(get_devices, driver));
  std::erase_if(devices, [&](ze::Handle device) { return properties(device).type != ze::kGpu; });
  return devices;
}

ze::DeviceProperties LevelZero::properties(ze::Handle device) const {
  ze::DeviceProperties properties;
  get_device_properties(device, &properties);
  properties.name.back() = '\0';
  return properties;
}

ze::Handle LevelZero::create_signalled_event() const {
  for (ze::Handle driver : drivers()) {
    if (gpus(driver).empty()) continue;
    const ze::ContextDescription any_context;
    const ze::EventPoolDescription one_event{.flags = ze::kHostVisible, .count = 1};
    const ze::EventDescription first_event;
    ze::Handle context = nullptr;
    ze::Handle pool = nullptr;
    ze::Handle event = nullptr;
    if (create_context(driver, &any_context, &context) != ze::kSuccess ||
        create_event_pool(context, &one_event, 0, nullptr, &pool) != ze::kSuccess ||
        create_event(pool, &first_event, &event) != ze::kSuccess ||
        signal_event(event) != ze::kSuccess) {
      throw std::runtime_error("the driver could not create an event");
    }
    if (std::uint32_t flags = 0; get_event_pool_flags(pool, &flags) != ze::kSuccess)
      throw SetupError("the driver is older than Level Zero 1.9", "upgrade it");
    return event;
  }
  throw std::runtime_error("Level Zero lists no GPU");
}

}  // namespace otel_gpu::xpu
