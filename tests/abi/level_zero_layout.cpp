// Level Zero. The numbers are from include in github.com/oneapi-src/level-zero: release 1.29.0,
// commit b77ced661af97104f5cda03d49596274392f6aa4.

#include "sources/xpu/counters/abi.h"
#include "sources/xpu/ze_abi.h"
#include "table.h"

#ifdef WITH_HEADERS
#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>
#endif

using namespace otel_gpu::xpu::ze;
using namespace otel_gpu::xpu::zet;

VALUE(kSuccess, ZE_RESULT_SUCCESS, 0);
VALUE(kGpu, ZE_DEVICE_TYPE_GPU, 1);
VALUE(kGpu, ZE_INIT_FLAG_GPU_ONLY, 1);
VALUE(kHostVisible, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1);
VALUE(kPrologue, ZEL_REGISTER_PROLOGUE, 0);
VALUE(kEpilogue, ZEL_REGISTER_EPILOGUE, 1);
VALUE(sizeof(Triple), sizeof(ze_group_count_t), 12);

VALUE(DeviceProperties{}.structure, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, 3);
STRUCT(DeviceProperties, ze_device_properties_t) {
  SIZE(368);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(type, type, 16, "4");
  FIELD(vendor, vendorId, 20, "4");
  FIELD(timer_resolution, timerResolution, 80, "8");
  FIELD(timestamp_bits, timestampValidBits, 88, "4");
  FIELD(kernel_timestamp_bits, kernelTimestampValidBits, 92, "4");
  FIELD(uuid, uuid, 96, "16");
  FIELD(name, name, 112, "256");
};

VALUE(ContextDescription{}.structure, ZE_STRUCTURE_TYPE_CONTEXT_DESC, 13);
STRUCT(ContextDescription, ze_context_desc_t) {
  SIZE(24);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(flags, flags, 16, "4");
};

VALUE(EventPoolDescription{}.structure, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, 16);
STRUCT(EventPoolDescription, ze_event_pool_desc_t) {
  SIZE(24);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(flags, flags, 16, "4");
  FIELD(count, count, 20, "4");
};

VALUE(EventDescription{}.structure, ZE_STRUCTURE_TYPE_EVENT_DESC, 17);
STRUCT(EventDescription, ze_event_desc_t) {
  SIZE(32);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(index, index, 16, "4");
  FIELD(signal_scope, signal, 20, "4");
  FIELD(wait_scope, wait, 24, "4");
};

VALUE(TracerDescription{}.structure, ZEL_STRUCTURE_TYPE_TRACER_DESC, 1);
STRUCT(TracerDescription, zel_tracer_desc_t) {
  SIZE(24);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(user_data, pUserData, 16, "*");
};

STRUCT(LaunchCall, ze_command_list_append_launch_kernel_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(kernel, phKernel, 8, "**");
  FIELD(groups, ppLaunchFuncArgs, 16, "**");
  FIELD(signal, phSignalEvent, 24, "**");
};

STRUCT(LaunchCall, ze_command_list_append_launch_cooperative_kernel_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(kernel, phKernel, 8, "**");
  FIELD(groups, ppLaunchFuncArgs, 16, "**");
  FIELD(signal, phSignalEvent, 24, "**");
};

STRUCT(CopyCall, ze_command_list_append_memory_copy_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(destination, pdstptr, 8, "**");
  FIELD(source, psrcptr, 16, "**");
  FIELD(size, psize, 24, "*8");
  FIELD(signal, phSignalEvent, 32, "**");
};

STRUCT(FillCall, ze_command_list_append_memory_fill_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(destination, pptr, 8, "**");
  FIELD(pattern, ppattern, 16, "**");
  FIELD(pattern_size, ppattern_size, 24, "*8");
  FIELD(size, psize, 32, "*8");
  FIELD(signal, phSignalEvent, 40, "**");
};

STRUCT(SetGroupSizeCall, ze_kernel_set_group_size_params_t) {
  FIELD(kernel, phKernel, 0, "**");
  FIELD(x, pgroupSizeX, 8, "*4");
  FIELD(y, pgroupSizeY, 16, "*4");
  FIELD(z, pgroupSizeZ, 24, "*4");
};

STRUCT(SubmitCall, ze_command_queue_execute_command_lists_params_t) {
  FIELD(queue, phCommandQueue, 0, "**");
  FIELD(count, pnumCommandLists, 8, "*4");
  FIELD(lists, pphCommandLists, 16, "***");
};

STRUCT(WaitCall, ze_command_queue_synchronize_params_t) {
  FIELD(handle, phCommandQueue, 0, "**");
  FIELD(timeout, ptimeout, 8, "*8");
};

STRUCT(WaitCall, ze_event_host_synchronize_params_t) {
  FIELD(handle, phEvent, 0, "**");
  FIELD(timeout, ptimeout, 8, "*8");
};

STRUCT(WaitCall, ze_fence_host_synchronize_params_t) {
  FIELD(handle, phFence, 0, "**");
  FIELD(timeout, ptimeout, 8, "*8");
};

STRUCT(HandleCall, ze_command_list_close_params_t) { FIELD(handle, phCommandList, 0, "**"); };

STRUCT(HandleCall, ze_command_list_reset_params_t) { FIELD(handle, phCommandList, 0, "**"); };

STRUCT(HandleCall, ze_command_list_destroy_params_t) { FIELD(handle, phCommandList, 0, "**"); };

STRUCT(HandleCall, ze_kernel_destroy_params_t) { FIELD(handle, phKernel, 0, "**"); };

STRUCT(HandleCall, ze_context_destroy_params_t) { FIELD(handle, phContext, 0, "**"); };

STRUCT(AllocateDeviceCall, ze_mem_alloc_device_params_t) {
  FIELD(context, phContext, 0, "**");
  FIELD(size, psize, 16, "*8");
  FIELD(alignment, palignment, 24, "*8");
  FIELD(device, phDevice, 32, "**");
  FIELD(address, ppptr, 40, "***");
};

STRUCT(AllocateSharedCall, ze_mem_alloc_shared_params_t) {
  FIELD(context, phContext, 0, "**");
  FIELD(size, psize, 24, "*8");
  FIELD(alignment, palignment, 32, "*8");
  FIELD(device, phDevice, 40, "**");
  FIELD(address, ppptr, 48, "***");
};

STRUCT(FreeCall, ze_mem_free_params_t) {
  FIELD(context, phContext, 0, "**");
  FIELD(address, pptr, 8, "**");
};

STRUCT(FreeExtCall, ze_mem_free_ext_params_t) {
  FIELD(context, phContext, 0, "**");
  FIELD(address, pptr, 16, "**");
};

STRUCT(CreateModuleCall, ze_module_create_params_t) {
  FIELD(context, phContext, 0, "**");
  FIELD(device, phDevice, 8, "**");
};

CALL(Callback<LaunchCall>, ze_pfnCommandListAppendLaunchKernelCb_t, "void(*, 4, *, **)");
CALL(Register<LaunchCall>, zelTracerCommandListAppendLaunchKernelRegisterCallback, "4(*, 4, *)");
CALL(Init, zeInit, "4(4)");
CALL(GetDrivers, zeDriverGet, "4(*4, **)");
CALL(GetDevices, zeDeviceGet, "4(*, *4, **)");
CALL(GetDeviceProperties, zeDeviceGetProperties, "4(*, *)");
CALL(CreateContext, zeContextCreate, "4(*, *, **)");
CALL(CreateEventPool, zeEventPoolCreate, "4(*, *, 4, **, **)");
CALL(CreateEvent, zeEventCreate, "4(*, *, **)");
CALL(ChangeEvent, zeEventHostSignal, "4(*)");
CALL(ChangeEvent, zeEventHostReset, "4(*)");
CALL(AwaitEvent, zeEventHostSynchronize, "4(*, 8)");
CALL(CreateTracer, zelTracerCreate, "4(*, **)");
CALL(EnableTracer, zelTracerSetEnabled, "4(*, 1)");

// Metrics.
VALUE(kNoPermission, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS, 0x70010000);
VALUE(kNotAvailable, ZE_RESULT_ERROR_NOT_AVAILABLE, 0x70010001);
VALUE(kInUse, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, 0x78000006);
VALUE(kDroppedData, ZE_RESULT_WARNING_DROPPED_DATA, 0x70020001);
VALUE(kTimeBased, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED, 2);
VALUE(kEachValue, ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES, 0);
VALUE(MetricType::duration, ZET_METRIC_TYPE_DURATION, 0);
VALUE(MetricType::event, ZET_METRIC_TYPE_EVENT, 1);
VALUE(MetricType::event_with_range, ZET_METRIC_TYPE_EVENT_WITH_RANGE, 2);
VALUE(MetricType::throughput, ZET_METRIC_TYPE_THROUGHPUT, 3);
VALUE(Value::Type::uint32, ZET_VALUE_TYPE_UINT32, 0);
VALUE(Value::Type::uint64, ZET_VALUE_TYPE_UINT64, 1);
VALUE(Value::Type::float32, ZET_VALUE_TYPE_FLOAT32, 2);
VALUE(Value::Type::float64, ZET_VALUE_TYPE_FLOAT64, 3);

VALUE(GroupProperties{}.structure, ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES, 1);
STRUCT(GroupProperties, zet_metric_group_properties_t) {
  SIZE(544);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(name, name, 16, "256");
  FIELD(description, description, 272, "256");
  FIELD(sampling, samplingType, 528, "4");
  FIELD(domain, domain, 532, "4");
  FIELD(metric_count, metricCount, 536, "4");
};

VALUE(MetricProperties{}.structure, ZET_STRUCTURE_TYPE_METRIC_PROPERTIES, 2);
STRUCT(MetricProperties, zet_metric_properties_t) {
  SIZE(1056);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(name, name, 16, "256");
  FIELD(description, description, 272, "256");
  FIELD(component, component, 528, "256");
  FIELD(tier, tierNumber, 784, "4");
  FIELD(type, metricType, 788, "4");
  FIELD(value_type, resultType, 792, "4");
  FIELD(unit, resultUnits, 796, "256");
};

VALUE(StreamerDescription{}.structure, ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC, 3);
STRUCT(StreamerDescription, zet_metric_streamer_desc_t) {
  SIZE(24);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(reports_per_notice, notifyEveryNReports, 16, "4");
  FIELD(period, samplingPeriod, 20, "4");
};

STRUCT(Value, zet_typed_value_t) {
  SIZE(16);
  FIELD(type, type, 0, "4");
  FIELD(uint32, value.ui32, 8, "4");
  FIELD(uint64, value.ui64, 8, "8");
  FIELD(float32, value.fp32, 8, "f4");
  FIELD(float64, value.fp64, 8, "f8");
};

STRUCT(KernelDescription, ze_kernel_desc_t) {
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(flags, flags, 16, "4");
  FIELD(name, pKernelName, 24, "*1");
};

STRUCT(CreateKernelCall, ze_kernel_create_params_t) {
  FIELD(module, phModule, 0, "**");
  FIELD(description, pdesc, 8, "**");
  FIELD(kernel, pphKernel, 16, "***");
};

CALL(List, zetMetricGroupGet, "4(*, *4, **)");
CALL(List, zetMetricGet, "4(*, *4, **)");
CALL(GetGroupProperties, zetMetricGroupGetProperties, "4(*, *)");
CALL(GetMetricProperties, zetMetricGetProperties, "4(*, *)");
CALL(Activate, zetContextActivateMetricGroups, "4(*, *, 4, **)");
CALL(OpenStreamer, zetMetricStreamerOpen, "4(*, *, *, *, *, **)");
CALL(CloseStreamer, zetMetricStreamerClose, "4(*)");
CALL(ReadStreamer, zetMetricStreamerReadData, "4(*, 4, *8, *1)");
CALL(Calculate, zetMetricGroupCalculateMultipleMetricValuesExp, "4(*, 4, 8, *1, *4, *4, *4, *)");
CALL(GetExtension, zeDriverGetExtensionFunctionAddress, "4(*, *1, **)");

// zexKernelGetBaseAddress is in the headers of Intel's driver, not in the loader's.
CHECK_CALL("ours", GetKernelAddress, "4(*, *8)");

// From 1.19.
#ifndef ZE_GET_KERNEL_BINARY_EXP_NAME
#undef IN_HEADERS
#define IN_HEADERS(...)
#endif

VALUE(kGpu, ZE_INIT_DRIVER_TYPE_FLAG_GPU, 1);
VALUE(DriverTypes{}.structure, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, 0x20021);
STRUCT(DriverTypes, ze_init_driver_type_desc_t) {
  SIZE(24);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(flags, flags, 16, "4");
};

VALUE(TimerProperties{}.structure, ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP, 9);
STRUCT(TimerProperties, zet_metric_global_timestamps_resolution_exp_t) {
  SIZE(32);
  FIELD(structure, stype, 0, "4");
  FIELD(next, pNext, 8, "*");
  FIELD(ticks_per_second, timerResolution, 16, "8");
  FIELD(bits, timestampValidBits, 24, "8");
};

STRUCT(SubmitCall, ze_command_list_immediate_append_command_lists_exp_params_t) {
  FIELD(queue, phCommandListImmediate, 0, "**");
  FIELD(count, pnumCommandLists, 8, "*4");
  FIELD(lists, pphCommandLists, 16, "***");
};

STRUCT(WaitCall, ze_command_list_host_synchronize_params_t) {
  FIELD(handle, phCommandList, 0, "**");
  FIELD(timeout, ptimeout, 8, "*8");
};

CALL(Init, zesInit, "4(4)");
CALL(InitDrivers, zeInitDrivers, "4(*4, **, *)");
CALL(GetListHandle, zeCommandListGetDeviceHandle, "4(*, **)");
CALL(GetListHandle, zeCommandListGetContextHandle, "4(*, **)");
CALL(IsImmediate, zeCommandListIsImmediate, "4(*, *1)");
CALL(GetEventPoolFlags, zeEventPoolGetFlags, "4(*, *4)");
CALL(DisableTracingLayer, zelDisableTracingLayer, "4()");
CALL(GetTimestamps, zetMetricGroupGetGlobalTimestampsExp, "4(*, 1, *8, *8)");
CALL(GetKernelBinary, zeKernelGetBinaryExp, "4(*, *8, *1)");

// From 1.25.
#ifndef ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME
#undef IN_HEADERS
#define IN_HEADERS(...)
#endif

VALUE(sizeof(Triple), sizeof(ze_group_size_t), 12);

STRUCT(LaunchWithArgumentsCall, ze_command_list_append_launch_kernel_with_arguments_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(kernel, phKernel, 8, "**");
  FIELD(groups, pgroupCounts, 16, "*");
  FIELD(group_size, pgroupSizes, 24, "*");
  FIELD(signal, phSignalEvent, 48, "**");
};

STRUCT(LaunchWithParametersCall, ze_command_list_append_launch_kernel_with_parameters_params_t) {
  FIELD(list, phCommandList, 0, "**");
  FIELD(kernel, phKernel, 8, "**");
  FIELD(groups, ppGroupCounts, 16, "**");
  FIELD(signal, phSignalEvent, 32, "**");
};

STRUCT(HandleCall, ze_device_synchronize_params_t) { FIELD(handle, phDevice, 0, "**"); };
