#include "sources/cuda/calls.h"

#include <cupti.h>

#include <array>
#include <utility>

namespace otel_gpu::cuda {
namespace {

// The first prefix that fits. Calls with no "_v2" or "Async" here take 32-bit pointers.
constexpr auto kCalls = std::to_array<std::pair<std::string_view, Call>>({
    {"cuLaunchHostFunc", Call::other},
    {"cuLaunchKernelEx", Call::kernel_ex},
    {"cuLaunchKernel", Call::kernel},
    {"cuLaunch", Call::kernels},
    {"cuGraphLaunch", Call::graph},
    {"cuMemcpy", Call::copy},
    {"cuMemset", Call::fill},
    {"cuGraphInstantiate", Call::prepare_graph},
    {"cuGraphUpload", Call::prepare_graph},
    {"cuGraphNodeSetEnabled", Call::prepare_graph},
    {"cuGraphConditionalHandleCreate", Call::create_condition},
    {"cuCtxSynchronize", Call::sync_device},
    {"cuStreamSynchronize", Call::sync_stream},
    {"cuEventSynchronize", Call::sync_event},
    {"cuModuleLoad", Call::load_module},
    {"cuLibraryLoad", Call::load_module},
    {"cuMemAlloc_v2", Call::allocate},
    {"cuMemAllocPitch_v2", Call::allocate_pitched},
    {"cuMemAllocAsync", Call::allocate_from_pool},
    {"cuMemAllocFromPoolAsync", Call::allocate_from_pool},
    {"cuMemFree_v2", Call::free},
    {"cuMemFreeAsync", Call::free},
    {"cuMemCreate", Call::create},
    {"cuMemRetainAllocationHandle", Call::retain},
    {"cuMemRelease", Call::release},
    {"cuMemMapArray", Call::other},
    {"cuMemMap", Call::map},
    {"cuMemUnmap", Call::unmap},
});

template <class Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

}  // namespace

Call classify(std::string_view name) {
  for (const auto& [prefix, call] : kCalls) {
    if (name.starts_with(prefix)) return call;
  }
  return Call::other;
}

// A call's variants add parameters at the end.
bool read_memory_parameters(const void* parameters, HostCall& call) {
  switch (call.call) {
    case Call::allocate:
    case Call::allocate_from_pool:
      call.address = *as<cuMemAlloc_v2_params>(parameters).dptr;
      call.bytes = as<cuMemAlloc_v2_params>(parameters).bytesize;
      return call.address != 0;
    case Call::allocate_pitched: {
      const auto& pitched = as<cuMemAllocPitch_v2_params>(parameters);
      call.address = *pitched.dptr;
      call.bytes = *pitched.pPitch * pitched.Height;
      return call.address != 0;
    }
    case Call::free:
      call.address = as<cuMemFree_v2_params>(parameters).dptr;
      return call.address != 0;
    case Call::create: {
      const auto& create = as<cuMemCreate_params>(parameters);
      call.handle = *create.handle;
      call.bytes = create.size;
      call.device = static_cast<std::uint32_t>(create.prop->location.id);
      return create.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    }
    case Call::retain:
      call.handle = *as<cuMemRetainAllocationHandle_params>(parameters).handle;
      return true;
    case Call::release:
      call.handle = as<cuMemRelease_params>(parameters).handle;
      return true;
    case Call::map:
      call.address = as<cuMemMap_params>(parameters).ptr;
      call.handle = as<cuMemMap_params>(parameters).handle;
      return true;
    case Call::unmap:
      call.address = as<cuMemUnmap_params>(parameters).ptr;
      call.bytes = as<cuMemUnmap_params>(parameters).size;
      return true;
    default:
      return false;
  }
}

}  // namespace otel_gpu::cuda
