// An OpenCL layer that makes the driver below it pass for AMD's: its device is the fake SDK's first
// GPU, and each kernel also goes through the fake runtime, from a thread of the driver's own.

#include <algorithm>
#include <thread>

#include "fake_sdk.h"
#include "sources/common/opencl_overlap.h"
#include "sources/opencl/dispatch.h"

using namespace otel_gpu::opencl;

namespace {

Status get_device_info(DeviceId device, Uint what, Size capacity, void* value, Size* size) {
  const auto say = [&](const auto& result) {
    return answer(std::as_bytes(std::span(&result, 1)), capacity, value, size);
  };
  if (what == kDeviceVendorId) return say(otel_gpu::PciVendor::amd);
  if (what == kDeviceType) return say(kDeviceTypeGpu);
  if (what == kDeviceTopologyAmd) return say(TopologyAmd{1, {}, fake::kFirstGpuBus, 0, 0});
  return next(kGetDeviceInfo)(device, what, capacity, value, size);
}

void dispatch() {
  fake::Dispatch dispatch{};
  dispatch.start = fake::timestamp();
  dispatch.end = dispatch.start + 1;
  dispatch.agent = fake::kFirstGpu;
  dispatch.kernel = fake_load_kernel("through_opencl.kd");
  fake_dispatch(&dispatch, at_once);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status clGetLayerInfo(Uint /*what*/, Size capacity, void* value, Size* size) {
  return answer(std::as_bytes(std::span(&kLayerApiVersion100, 1)), capacity, value, size);
}

Status clInitLayer(Uint entries, void* const* target, Uint* entries_out, void* const** table_out) {
  static DispatchTable table;
  std::copy_n(target, entries, next_table.begin());
  table = next_table;
  Hooks hooks(table);
  hooks.set(kGetDeviceInfo, get_device_info);
  hooks.set(kEnqueueNDRangeKernel, [](auto... arguments) {
    std::thread(dispatch).join();
    return next(kEnqueueNDRangeKernel)(arguments...);
  });
  fake_start_runtime();
  *entries_out = entries;
  *table_out = table.data();
  return kSuccess;
}

Status clInitLayerWithProperties(Uint entries, void* const* target, Uint* entries_out,
                                 void* const** table_out, const Bits* /*properties*/) {
  return clInitLayer(entries, target, entries_out, table_out);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
