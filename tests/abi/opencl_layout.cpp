// Holds our OpenCL declarations to Khronos's headers. It passes by compiling.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <CL/cl_layer.h>

#include <cstddef>
#include <type_traits>

#include "sources/opencl/abi.h"

using namespace otel_gpu::opencl;

#define SAME_SLOT(name)                                                                \
  static_assert(k##name.index * sizeof(void*) == offsetof(cl_icd_dispatch, cl##name)); \
  static_assert(std::is_same_v<decltype(k##name)::Function*, decltype(cl_icd_dispatch::cl##name)>)

SAME_SLOT(GetPlatformIDs);
SAME_SLOT(GetDeviceIDs);
SAME_SLOT(GetDeviceInfo);
SAME_SLOT(CreateCommandQueue);
SAME_SLOT(GetCommandQueueInfo);
SAME_SLOT(GetImageInfo);
SAME_SLOT(GetKernelInfo);
SAME_SLOT(WaitForEvents);
SAME_SLOT(GetEventInfo);
SAME_SLOT(RetainEvent);
SAME_SLOT(ReleaseEvent);
SAME_SLOT(GetEventProfilingInfo);
SAME_SLOT(Finish);
SAME_SLOT(EnqueueReadBuffer);
SAME_SLOT(EnqueueWriteBuffer);
SAME_SLOT(EnqueueCopyBuffer);
SAME_SLOT(EnqueueReadImage);
SAME_SLOT(EnqueueWriteImage);
SAME_SLOT(EnqueueCopyImage);
SAME_SLOT(EnqueueCopyImageToBuffer);
SAME_SLOT(EnqueueCopyBufferToImage);
SAME_SLOT(EnqueueMapBuffer);
SAME_SLOT(EnqueueMapImage);
SAME_SLOT(EnqueueUnmapMemObject);
SAME_SLOT(EnqueueNDRangeKernel);
SAME_SLOT(EnqueueTask);
SAME_SLOT(EnqueueReadBufferRect);
SAME_SLOT(EnqueueWriteBufferRect);
SAME_SLOT(EnqueueCopyBufferRect);
SAME_SLOT(EnqueueFillBuffer);
SAME_SLOT(EnqueueFillImage);
SAME_SLOT(CreateCommandQueueWithProperties);
SAME_SLOT(EnqueueSVMMemcpy);
SAME_SLOT(EnqueueSVMMemFill);
SAME_SLOT(EnqueueSVMMap);
SAME_SLOT(EnqueueSVMUnmap);

static_assert(kSuccess == CL_SUCCESS);
static_assert(kComplete == CL_COMPLETE);
static_assert(kProfilingInfoNotAvailable == CL_PROFILING_INFO_NOT_AVAILABLE);
static_assert(kInvalidValue == CL_INVALID_VALUE);
static_assert(kDeviceTopologyAmd == CL_DEVICE_TOPOLOGY_AMD);
static_assert(kDeviceType == CL_DEVICE_TYPE);
static_assert(kDeviceTypeGpu == CL_DEVICE_TYPE_GPU);
static_assert(kDeviceTypeAll == CL_DEVICE_TYPE_ALL);
static_assert(kQueueProfilingEnable == CL_QUEUE_PROFILING_ENABLE);
static_assert(kQueueOnDevice == CL_QUEUE_ON_DEVICE);
static_assert(kDeviceVendorId == CL_DEVICE_VENDOR_ID);
static_assert(kDeviceName == CL_DEVICE_NAME);
static_assert(kDeviceParentDevice == CL_DEVICE_PARENT_DEVICE);
static_assert(kDeviceUuidKhr == CL_DEVICE_UUID_KHR);
static_assert(kQueueDevice == CL_QUEUE_DEVICE);
static_assert(kQueueProperties == CL_QUEUE_PROPERTIES);
static_assert(kQueuePropertiesArray == CL_QUEUE_PROPERTIES_ARRAY);
static_assert(kImageElementSize == CL_IMAGE_ELEMENT_SIZE);
static_assert(kKernelFunctionName == CL_KERNEL_FUNCTION_NAME);
static_assert(kEventCommandQueue == CL_EVENT_COMMAND_QUEUE);
static_assert(kEventCommandExecutionStatus == CL_EVENT_COMMAND_EXECUTION_STATUS);
static_assert(kProfilingCommandQueued == CL_PROFILING_COMMAND_QUEUED);
static_assert(kProfilingCommandStart == CL_PROFILING_COMMAND_START);
static_assert(kProfilingCommandEnd == CL_PROFILING_COMMAND_END);
static_assert(kLayerApiVersion == CL_LAYER_API_VERSION);
static_assert(kLayerApiVersion100 == CL_LAYER_API_VERSION_100);
