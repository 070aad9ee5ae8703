// Holds our declarations to Level Zero's own, wherever headers of release 1.19 or later are found.

#include "same_layout.h"
#include "sources/xpu/counters/abi.h"
#include "sources/xpu/ze_abi.h"

#if __has_include(<level_zero/ze_api.h>)
#include <level_zero/ze_api.h>
#endif

#ifdef ZE_MUTABLE_COMMAND_LIST_EXP_NAME
#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <level_zero/loader/ze_loader.h>
#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>

using namespace otel_gpu::xpu::ze;

#define SAME_STRUCTURE(Ours, Theirs, kType)      \
  static_assert(sizeof(Ours) == sizeof(Theirs)); \
  SAME_PLACE(Ours, next, Theirs, pNext);         \
  SAME_VALUE(Ours{}.structure, kType)

SAME_STRUCTURE(DriverTypes, ze_init_driver_type_desc_t, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
SAME_STRUCTURE(DeviceProperties, ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
SAME_STRUCTURE(ContextDescription, ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
SAME_STRUCTURE(EventPoolDescription, ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
SAME_STRUCTURE(EventDescription, ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC);
SAME_STRUCTURE(TracerDescription, zel_tracer_desc_t, ZEL_STRUCTURE_TYPE_TRACER_DESC);
static_assert(sizeof(Triple) == sizeof(ze_group_count_t));

SAME_PLACE(DriverTypes, flags, ze_init_driver_type_desc_t, flags);
SAME_PLACE(DeviceProperties, type, ze_device_properties_t, type);
SAME_PLACE(DeviceProperties, vendor, ze_device_properties_t, vendorId);
SAME_PLACE(DeviceProperties, timer_resolution, ze_device_properties_t, timerResolution);
SAME_PLACE(DeviceProperties, kernel_timestamp_bits, ze_device_properties_t,
           kernelTimestampValidBits);
SAME_PLACE(DeviceProperties, uuid, ze_device_properties_t, uuid);
SAME_PLACE(DeviceProperties, name, ze_device_properties_t, name);
SAME_PLACE(EventPoolDescription, flags, ze_event_pool_desc_t, flags);
SAME_PLACE(EventPoolDescription, count, ze_event_pool_desc_t, count);
SAME_PLACE(TracerDescription, user_data, zel_tracer_desc_t, pUserData);
SAME_PLACE(LaunchCall, list, ze_command_list_append_launch_kernel_params_t, phCommandList);
SAME_PLACE(LaunchCall, kernel, ze_command_list_append_launch_kernel_params_t, phKernel);
SAME_PLACE(LaunchCall, signal, ze_command_list_append_launch_kernel_params_t, phSignalEvent);
SAME_PLACE(LaunchCall, groups, ze_command_list_append_launch_kernel_params_t, ppLaunchFuncArgs);
SAME_PLACE(LaunchCall, list, ze_command_list_append_launch_cooperative_kernel_params_t,
           phCommandList);
SAME_PLACE(LaunchCall, kernel, ze_command_list_append_launch_cooperative_kernel_params_t, phKernel);
SAME_PLACE(LaunchCall, signal, ze_command_list_append_launch_cooperative_kernel_params_t,
           phSignalEvent);
SAME_PLACE(LaunchCall, groups, ze_command_list_append_launch_cooperative_kernel_params_t,
           ppLaunchFuncArgs);
SAME_PLACE(CopyCall, list, ze_command_list_append_memory_copy_params_t, phCommandList);
SAME_PLACE(CopyCall, signal, ze_command_list_append_memory_copy_params_t, phSignalEvent);
SAME_PLACE(FillCall, list, ze_command_list_append_memory_fill_params_t, phCommandList);
SAME_PLACE(FillCall, signal, ze_command_list_append_memory_fill_params_t, phSignalEvent);
SAME_PLACE(SetGroupSizeCall, kernel, ze_kernel_set_group_size_params_t, phKernel);
SAME_PLACE(SetGroupSizeCall, x, ze_kernel_set_group_size_params_t, pgroupSizeX);
SAME_PLACE(SetGroupSizeCall, y, ze_kernel_set_group_size_params_t, pgroupSizeY);
SAME_PLACE(SetGroupSizeCall, z, ze_kernel_set_group_size_params_t, pgroupSizeZ);
SAME_PLACE(SubmitCall, queue, ze_command_queue_execute_command_lists_params_t, phCommandQueue);
SAME_PLACE(SubmitCall, count, ze_command_queue_execute_command_lists_params_t, pnumCommandLists);
SAME_PLACE(SubmitCall, lists, ze_command_queue_execute_command_lists_params_t, pphCommandLists);
SAME_PLACE(SubmitCall, queue, ze_command_list_immediate_append_command_lists_exp_params_t,
           phCommandListImmediate);
SAME_PLACE(SubmitCall, count, ze_command_list_immediate_append_command_lists_exp_params_t,
           pnumCommandLists);
SAME_PLACE(SubmitCall, lists, ze_command_list_immediate_append_command_lists_exp_params_t,
           pphCommandLists);
SAME_PLACE(WaitCall, handle, ze_command_list_host_synchronize_params_t, phCommandList);
SAME_PLACE(WaitCall, timeout, ze_command_list_host_synchronize_params_t, ptimeout);
SAME_PLACE(WaitCall, handle, ze_command_queue_synchronize_params_t, phCommandQueue);
SAME_PLACE(WaitCall, timeout, ze_command_queue_synchronize_params_t, ptimeout);
SAME_PLACE(WaitCall, timeout, ze_event_host_synchronize_params_t, ptimeout);
SAME_PLACE(WaitCall, timeout, ze_fence_host_synchronize_params_t, ptimeout);
SAME_PLACE(HandleCall, handle, ze_command_list_close_params_t, phCommandList);
SAME_PLACE(HandleCall, handle, ze_command_list_reset_params_t, phCommandList);
SAME_PLACE(HandleCall, handle, ze_command_list_destroy_params_t, phCommandList);
SAME_PLACE(HandleCall, handle, ze_kernel_destroy_params_t, phKernel);
SAME_PLACE(HandleCall, handle, ze_context_destroy_params_t, phContext);
SAME_PLACE(AllocateDeviceCall, context, ze_mem_alloc_device_params_t, phContext);
SAME_PLACE(AllocateDeviceCall, size, ze_mem_alloc_device_params_t, psize);
SAME_PLACE(AllocateDeviceCall, device, ze_mem_alloc_device_params_t, phDevice);
SAME_PLACE(AllocateDeviceCall, address, ze_mem_alloc_device_params_t, ppptr);
SAME_PLACE(AllocateSharedCall, context, ze_mem_alloc_shared_params_t, phContext);
SAME_PLACE(AllocateSharedCall, size, ze_mem_alloc_shared_params_t, psize);
SAME_PLACE(AllocateSharedCall, device, ze_mem_alloc_shared_params_t, phDevice);
SAME_PLACE(AllocateSharedCall, address, ze_mem_alloc_shared_params_t, ppptr);
SAME_PLACE(FreeCall, address, ze_mem_free_params_t, pptr);
SAME_PLACE(FreeExtCall, address, ze_mem_free_ext_params_t, pptr);
SAME_PLACE(CreateModuleCall, device, ze_module_create_params_t, phDevice);

#ifdef ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME  // From release 1.25.
SAME_PLACE(LaunchWithArgumentsCall, list,
           ze_command_list_append_launch_kernel_with_arguments_params_t, phCommandList);
SAME_PLACE(LaunchWithArgumentsCall, kernel,
           ze_command_list_append_launch_kernel_with_arguments_params_t, phKernel);
SAME_PLACE(LaunchWithArgumentsCall, signal,
           ze_command_list_append_launch_kernel_with_arguments_params_t, phSignalEvent);
SAME_PLACE(LaunchWithArgumentsCall, groups,
           ze_command_list_append_launch_kernel_with_arguments_params_t, pgroupCounts);
SAME_PLACE(LaunchWithArgumentsCall, group_size,
           ze_command_list_append_launch_kernel_with_arguments_params_t, pgroupSizes);
SAME_PLACE(LaunchWithParametersCall, list,
           ze_command_list_append_launch_kernel_with_parameters_params_t, phCommandList);
SAME_PLACE(LaunchWithParametersCall, kernel,
           ze_command_list_append_launch_kernel_with_parameters_params_t, phKernel);
SAME_PLACE(LaunchWithParametersCall, signal,
           ze_command_list_append_launch_kernel_with_parameters_params_t, phSignalEvent);
SAME_PLACE(LaunchWithParametersCall, groups,
           ze_command_list_append_launch_kernel_with_parameters_params_t, ppGroupCounts);
SAME_PLACE(HandleCall, handle, ze_device_synchronize_params_t, phDevice);
static_assert(sizeof(Triple) == sizeof(ze_group_size_t));
#endif

SAME_VALUE(kSuccess, ZE_RESULT_SUCCESS);
SAME_VALUE(kGpu, ZE_DEVICE_TYPE_GPU);
SAME_VALUE(kGpu, ZE_INIT_FLAG_GPU_ONLY);
SAME_VALUE(kGpu, ZE_INIT_DRIVER_TYPE_FLAG_GPU);
SAME_VALUE(kHostVisible, ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
SAME_VALUE(kPrologue, ZEL_REGISTER_PROLOGUE);
SAME_VALUE(kEpilogue, ZEL_REGISTER_EPILOGUE);

SAME_CALL(Callback<LaunchCall>, ze_pfnCommandListAppendLaunchKernelCb_t);
SAME_CALL(Register<LaunchCall>, decltype(zelTracerCommandListAppendLaunchKernelRegisterCallback));
SAME_CALL(Init, decltype(zeInit));
SAME_CALL(Init, decltype(zesInit));
SAME_CALL(InitDrivers, decltype(zeInitDrivers));
SAME_CALL(GetDrivers, decltype(zeDriverGet));
SAME_CALL(GetDevices, decltype(zeDeviceGet));
SAME_CALL(GetDeviceProperties, decltype(zeDeviceGetProperties));
SAME_CALL(GetListHandle, decltype(zeCommandListGetDeviceHandle));
SAME_CALL(GetListHandle, decltype(zeCommandListGetContextHandle));
SAME_CALL(IsImmediate, decltype(zeCommandListIsImmediate));
SAME_CALL(CreateContext, decltype(zeContextCreate));
SAME_CALL(CreateEventPool, decltype(zeEventPoolCreate));
SAME_CALL(GetEventPoolFlags, decltype(zeEventPoolGetFlags));
SAME_CALL(CreateEvent, decltype(zeEventCreate));
SAME_CALL(ChangeEvent, decltype(zeEventHostSignal));
SAME_CALL(ChangeEvent, decltype(zeEventHostReset));
SAME_CALL(AwaitEvent, decltype(zeEventHostSynchronize));
SAME_CALL(CreateTracer, decltype(zelTracerCreate));
SAME_CALL(EnableTracer, decltype(zelTracerSetEnabled));
SAME_CALL(DisableTracingLayer, decltype(zelDisableTracingLayer));

namespace otel_gpu::xpu::zet {
SAME_STRUCTURE(GroupProperties, zet_metric_group_properties_t,
               ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES);
SAME_STRUCTURE(MetricProperties, zet_metric_properties_t, ZET_STRUCTURE_TYPE_METRIC_PROPERTIES);
SAME_STRUCTURE(StreamerDescription, zet_metric_streamer_desc_t,
               ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC);
SAME_STRUCTURE(TimerProperties, zet_metric_global_timestamps_resolution_exp_t,
               ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP);
static_assert(sizeof(Value) == sizeof(zet_typed_value_t));
SAME_PLACE(GroupProperties, sampling, zet_metric_group_properties_t, samplingType);
SAME_PLACE(MetricProperties, type, zet_metric_properties_t, metricType);
SAME_PLACE(MetricProperties, unit, zet_metric_properties_t, resultUnits);
SAME_PLACE(StreamerDescription, period, zet_metric_streamer_desc_t, samplingPeriod);
SAME_PLACE(TimerProperties, bits, zet_metric_global_timestamps_resolution_exp_t,
           timestampValidBits);
SAME_PLACE(KernelDescription, name, ze_kernel_desc_t, pKernelName);
SAME_PLACE(CreateKernelCall, description, ze_kernel_create_params_t, pdesc);
SAME_PLACE(CreateKernelCall, kernel, ze_kernel_create_params_t, pphKernel);
SAME_VALUE(kNoPermission, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS);
SAME_VALUE(kNotAvailable, ZE_RESULT_ERROR_NOT_AVAILABLE);
SAME_VALUE(kDroppedData, ZE_RESULT_WARNING_DROPPED_DATA);
SAME_VALUE(kInUse, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
SAME_VALUE(kTimeBased, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
SAME_VALUE(kEachValue, ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES);
SAME_VALUE(MetricType::throughput, ZET_METRIC_TYPE_THROUGHPUT);
SAME_VALUE(Value::Type::float64, ZET_VALUE_TYPE_FLOAT64);
}  // namespace otel_gpu::xpu::zet
#endif
