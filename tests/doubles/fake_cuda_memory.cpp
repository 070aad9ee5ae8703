// The fake CUPTI's stand-ins for a program's calls on memory and modules.

#include "fake_cupti.h"

namespace {

template <class Parameters>
void call(CUpti_CallbackId id, const Parameters& parameters, CUresult result = CUDA_SUCCESS) {
  fake::api_call(CUPTI_CB_DOMAIN_DRIVER_API, id, [](std::uint32_t) {},
                 {.parameters = &parameters, .result = result});
}

}  // namespace

extern "C" {

void fake_allocate(unsigned address, unsigned bytes, bool fails) {
  CUdeviceptr pointer = address;
  call(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, cuMemAlloc_v2_params{&pointer, bytes},
       fails ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS);
}

void fake_free(unsigned address) {
  call(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, cuMemFree_v2_params{address});
}

// As NVIDIA's samples do it: the mapping alone keeps the memory.
void fake_create_map_and_release(unsigned address, unsigned bytes) {
  CUmemGenericAllocationHandle handle = address + 1;
  CUmemAllocationProp properties{};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  call(CUPTI_DRIVER_TRACE_CBID_cuMemCreate, cuMemCreate_params{&handle, bytes, &properties, 0});
  call(CUPTI_DRIVER_TRACE_CBID_cuMemMap, cuMemMap_params{address, bytes, 0, handle, 0});
  call(CUPTI_DRIVER_TRACE_CBID_cuMemRelease, cuMemRelease_params{handle});
}

void fake_unmap(unsigned address, unsigned bytes) {
  call(CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, cuMemUnmap_params{address, bytes});
}

void fake_destroy_context() {
  CUpti_ResourceData resource{};
  resource.context = reinterpret_cast<CUcontext>(&fake::state());
  fake::notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &resource);
}

void fake_load_cubin(const char* bytes, std::size_t size) {
  CUpti_ModuleResourceData module{.moduleId = 1, .cubinSize = size, .pCubin = bytes};
  CUpti_ResourceData resource{};
  resource.resourceDescriptor = &module;
  fake::notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
}

void fake_load_module() {
  call(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, cuModuleLoadData_params{});
}

}  // extern "C"
