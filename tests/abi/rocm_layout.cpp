// rocprofiler-sdk, with the arguments of the HIP, RCCL and ROCTx calls that it reports. The numbers
// are from projects/rocprofiler-sdk in github.com/ROCm/rocm-systems:
//
//   0.6.0 (ROCm 6.4)  commit 0608bbb4db01c856bc78cc69409c181882f097ab, the last with that version
//   1.0.0 (ROCm 7.0)  commit 64cf36def2c94b82e17a0fcf492b7cf7d22fc6a3, on release/rocm-rel-7.0
//
// HIP's own types are those of HIP 7.1.

#include <algorithm>

#include "sources/rocm/abi.h"
#include "sources/rocm/arguments.h"
#include "sources/rocm/counters/abi.h"
#include "table.h"

#ifdef WITH_HEADERS
#define __HIP_PLATFORM_AMD__
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

using Hip = rocprofiler_hip_api_args_t;
using Rccl = rocprofiler_rccl_api_args_t;
using Roctx = rocprofiler_marker_api_args_t;
constexpr auto kHipBit =
    __builtin_bit_cast(std::uint32_t, rocprofiler_agent_runtime_visiblity_t{.hip = 1});

// What arguments_in() and result_in() assume. tests/support/fake_rocm.py packs its payloads so.
template <class Payload>
constexpr bool kArgumentsFirst = offsetof(Payload, args) == sizeof(std::uint64_t);
template <class Payload>
constexpr bool kResultLast = offsetof(Payload, retval) == sizeof(Payload) - sizeof(std::uint64_t);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_hip_api_data_t>);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_rccl_api_data_t>);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_marker_api_data_t>);
static_assert(kResultLast<rocprofiler_callback_tracing_rccl_api_data_t>);
static_assert(kResultLast<rocprofiler_callback_tracing_marker_api_data_t>);

static_assert(otel_gpu::rocm::sdk_version(ROCPROFILER_VERSION_MAJOR, ROCPROFILER_VERSION_MINOR,
                                          ROCPROFILER_VERSION_PATCH) == ROCPROFILER_VERSION);
#endif

namespace otel_gpu::rocm {

CALL(Functions::create_context, rocprofiler_create_context, "4(*8)");
CALL(Functions::start_context, rocprofiler_start_context, "4(8)");
CALL(Functions::stop_context, rocprofiler_stop_context, "4(8)");
CALL(Functions::get_timestamp, rocprofiler_get_timestamp, "4(*8)");
CALL(Functions::get_status_string, rocprofiler_get_status_string, "*1(4)");
CALL(Functions::query_available_agents, rocprofiler_query_available_agents, "4(4, *, 8, *)");
CALL(Functions::iterate_callback_tracing_kind_operations,
     rocprofiler_iterate_callback_tracing_kind_operations, "4(4, *, *)");
CALL(Functions::query_callback_tracing_kind_operation_name,
     rocprofiler_query_callback_tracing_kind_operation_name, "4(4, 4, **1, *8)");
CALL(Functions::configure_callback_tracing_service, rocprofiler_configure_callback_tracing_service,
     "4(8, 4, *4, 8, *, *)");
CALL(Functions::create_buffer, rocprofiler_create_buffer, "4(8, 8, 8, 4, *, *, *8)");
CALL(Functions::configure_buffer_tracing_service, rocprofiler_configure_buffer_tracing_service,
     "4(8, 4, *4, 8, 8)");
CALL(Functions::flush_buffer, rocprofiler_flush_buffer, "4(8)");
CALL(AgentsCallback, rocprofiler_query_available_agents_cb_t, "4(4, **, 8, *)");
CALL(OperationCallback, rocprofiler_callback_tracing_kind_operation_cb_t, "4(4, 4, *)");
CALL(BufferCallback, rocprofiler_buffer_tracing_cb_t, "void(8, 8, **, 8, *, 8)");
CALL(Status(int*), rocprofiler_is_initialized, "4(*4)");

CALL(ConfigureResult*(std::uint32_t, const char*, std::uint32_t, void*),
     rocprofiler_configure_func_t, "*(4, *1, 4, *)");
CALL(ConfigureResult::initialize, rocprofiler_tool_initialize_t, "4(*, *)");
CALL(ConfigureResult::finalize, rocprofiler_tool_finalize_t, "void(*)");
STRUCT(ConfigureResult, rocprofiler_tool_configure_result_t) {
  SIZE(32);
  FIELD(size, size, 0, "8");
  FIELD(initialize, initialize, 8, "*");
  FIELD(finalize, finalize, 16, "*");
  FIELD(data, tool_data, 24, "*");
};

VALUE(kSuccess, ROCPROFILER_STATUS_SUCCESS, 0);
VALUE(Domain::hip, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, 5);
VALUE(Domain::roctx, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, 7);
VALUE(Domain::code_object, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, 10);
VALUE(Domain::dispatch, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, 12);
VALUE(Domain::copy, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, 13);
VALUE(Domain::rccl, ROCPROFILER_CALLBACK_TRACING_RCCL_API, 14);
VALUE(Domain::allocation, ROCPROFILER_CALLBACK_TRACING_MEMORY_ALLOCATION, 16);
VALUE(Domain::runtime, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION, 17);
VALUE(Phase::none, ROCPROFILER_CALLBACK_PHASE_NONE, 0);
VALUE(Phase::enter, ROCPROFILER_CALLBACK_PHASE_ENTER, 1);
VALUE(Phase::enter, ROCPROFILER_CALLBACK_PHASE_LOAD, 1);
VALUE(Phase::exit, ROCPROFILER_CALLBACK_PHASE_EXIT, 2);
VALUE(Phase::exit, ROCPROFILER_CALLBACK_PHASE_UNLOAD, 2);
VALUE(kKernelSymbol, ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, 2);
VALUE(kEnqueue, ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, 1);
VALUE(kComplete, ROCPROFILER_KERNEL_DISPATCH_COMPLETE, 2);
VALUE(kFree, ROCPROFILER_MEMORY_ALLOCATION_FREE, 3);
VALUE(kVirtualFree, ROCPROFILER_MEMORY_ALLOCATION_VMEM_FREE, 4);
VALUE(kHsaStarted, ROCPROFILER_RUNTIME_INITIALIZATION_HSA, 1);
VALUE(kRcclStarted, ROCPROFILER_RUNTIME_INITIALIZATION_RCCL, 4);

VALUE(kAgentVersion, ROCPROFILER_AGENT_INFO_VERSION_0, 1);
VALUE(kGpu, ROCPROFILER_AGENT_TYPE_GPU, 2);
VALUE(kVisibleToHip, kHipBit, 2);
STRUCT(Agent, rocprofiler_agent_v0_t) {
  FIELD(size, size, 0, "8");
  FIELD(id, id, 8, "8");
  FIELD(type, type, 16, "4");
  FIELD(pci_location, location_id, 108, "4");
  FIELD(pci_domain, domain, 112, "4");
  FIELD(product_name, product_name, 264, "*1");
  FIELD(model_name, model_name, 272, "*1");
  FIELD(index_in_type, logical_node_type_id, 288, "4");
  FIELD(visible_to, runtime_visibility, 292, "4");
  OFFSET(unique_id, uuid, 296);
};

STRUCT(KernelSymbol, rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t) {
  FIELD(size, size, 0, "8");
  FIELD(kernel, kernel_id, 8, "8");
  FIELD(code_object, code_object_id, 16, "8");
  FIELD(name, kernel_name, 24, "*1");
  FIELD(address, kernel_object, 32, "8");
  FIELD(scalar_registers, sgpr_count, 56, "4");
  FIELD(vector_registers, arch_vgpr_count, 60, "4");
  FIELD(accumulation_registers, accum_vgpr_count, 64, "4");
};

STRUCT(Dispatch, rocprofiler_callback_tracing_kernel_dispatch_data_t) {
  START_OF(152);
  FIELD(size, size, 0, "8");
  FIELD(start, start_timestamp, 8, "8");
  FIELD(end, end_timestamp, 16, "8");
  FIELD(info_size, dispatch_info.size, 24, "8");
  FIELD(agent, dispatch_info.agent_id, 32, "8");
  FIELD(queue, dispatch_info.queue_id, 40, "8");
  FIELD(kernel, dispatch_info.kernel_id, 48, "8");
  FIELD(id, dispatch_info.dispatch_id, 56, "8");
  FIELD(private_bytes, dispatch_info.private_segment_size, 64, "4");
  FIELD(group_bytes, dispatch_info.group_segment_size, 68, "4");
  FIELD(workgroup, dispatch_info.workgroup_size, 72, "12");
  FIELD(grid, dispatch_info.grid_size, 84, "12");
};

STRUCT(Copy, rocprofiler_callback_tracing_memory_copy_data_t) {
  START_OF(48);
  FIELD(size, size, 0, "8");
  FIELD(start, start_timestamp, 8, "8");
  FIELD(end, end_timestamp, 16, "8");
  FIELD(to, dst_agent_id, 24, "8");
  FIELD(from, src_agent_id, 32, "8");
  FIELD(bytes, bytes, 40, "8");
};

STRUCT(MemoryCall, rocprofiler_callback_tracing_memory_allocation_data_t) {
  FIELD(size, size, 0, "8");
  FIELD(start, start_timestamp, 8, "8");
  FIELD(end, end_timestamp, 16, "8");
  FIELD(agent, agent_id, 24, "8");
  FIELD(address, address, 32, "8");
  FIELD(bytes, allocation_size, 40, "8");
};

// Of some calls we read only the first argument, with no structure around it.
template <class Type>
struct First {
  Type argument;
};

VALUE(kHostToHost, hipMemcpyHostToHost, 0);
VALUE(kHostToDevice, hipMemcpyHostToDevice, 1);
VALUE(kDeviceToHost, hipMemcpyDeviceToHost, 2);
VALUE(kDeviceToDevice, hipMemcpyDeviceToDevice, 3);
STRUCT(HipCopy, Hip) {
  FIELD(bytes, hipMemcpy.sizeBytes, 16, "8");
  FIELD(kind, hipMemcpy.kind, 24, "4");
  FIELD(bytes, hipMemcpy_spt.sizeBytes, 16, "8");
  FIELD(kind, hipMemcpy_spt.kind, 24, "4");
  FIELD(bytes, hipMemcpyAsync.sizeBytes, 16, "8");
  FIELD(kind, hipMemcpyAsync.kind, 24, "4");
  FIELD(bytes, hipMemcpyAsync_spt.sizeBytes, 16, "8");
  FIELD(kind, hipMemcpyAsync_spt.kind, 24, "4");
  FIELD(bytes, hipMemcpyWithStream.sizeBytes, 16, "8");
  FIELD(kind, hipMemcpyWithStream.kind, 24, "4");
  FIELD(bytes, hipMemcpyHtoD.sizeBytes, 16, "8");
  FIELD(bytes, hipMemcpyHtoDAsync.sizeBytes, 16, "8");
  FIELD(bytes, hipMemcpyDtoH.sizeBytes, 16, "8");
  FIELD(bytes, hipMemcpyDtoHAsync.sizeBytes, 16, "8");
  FIELD(bytes, hipMemcpyDtoD.sizeBytes, 16, "8");
  FIELD(bytes, hipMemcpyDtoDAsync.sizeBytes, 16, "8");
};

STRUCT(HipPeerCopy, Hip) {
  FIELD(to_device, hipMemcpyPeer.dstDeviceId, 8, "4");
  FIELD(from_device, hipMemcpyPeer.srcDeviceId, 24, "4");
  FIELD(bytes, hipMemcpyPeer.sizeBytes, 32, "8");
  FIELD(to_device, hipMemcpyPeerAsync.dstDeviceId, 8, "4");
  FIELD(from_device, hipMemcpyPeerAsync.srcDevice, 24, "4");
  FIELD(bytes, hipMemcpyPeerAsync.sizeBytes, 32, "8");
};

STRUCT(HipFill, Hip) {
  FIELD(count, hipMemset.sizeBytes, 16, "8");
  FIELD(count, hipMemset_spt.sizeBytes, 16, "8");
  FIELD(count, hipMemsetAsync.sizeBytes, 16, "8");
  FIELD(count, hipMemsetAsync_spt.sizeBytes, 16, "8");
  FIELD(count, hipMemsetD8.count, 16, "8");
  FIELD(count, hipMemsetD8Async.count, 16, "8");
  FIELD(count, hipMemsetD16.count, 16, "8");
  FIELD(count, hipMemsetD16Async.count, 16, "8");
  FIELD(count, hipMemsetD32.count, 16, "8");
  FIELD(count, hipMemsetD32Async.count, 16, "8");
};

STRUCT(HipLaunch, Hip) {
  FIELD(stream, hipLaunchKernel.stream, 48, "*");
  FIELD(stream, hipLaunchKernel_spt.stream, 48, "*");
  FIELD(stream, hipExtLaunchKernel.stream, 48, "*");
};

STRUCT(First<const void*>, Hip) {
  FIELD(argument, hipGraphLaunch.graphExec, 0, "*");
  FIELD(argument, hipGraphLaunch_spt.graphExec, 0, "*");
};

STRUCT(First<const char*>, Roctx) {
  FIELD(argument, roctxRangePushA.message, 0, "*1");
  FIELD(argument, roctxRangeStartA.message, 0, "*1");
};

STRUCT(First<std::uint64_t>, Roctx) { FIELD(argument, roctxRangeStop.id, 0, "8"); };

STRUCT(RcclCollective, Rccl) {
  FIELD(count, ncclAllReduce.count, 16, "8");
  OFFSET(integers, ncclAllReduce.datatype, 24);
  FIELD(communicator, ncclAllReduce.comm, 32, "*");
  FIELD(stream, ncclAllReduce.stream, 40, "*");
  FIELD(count, ncclBroadcast.count, 16, "8");
  OFFSET(integers, ncclBroadcast.datatype, 24);
  FIELD(communicator, ncclBroadcast.comm, 32, "*");
  FIELD(stream, ncclBroadcast.stream, 40, "*");
  FIELD(count, ncclAllToAll.count, 16, "8");
  OFFSET(integers, ncclAllToAll.datatype, 24);
  FIELD(communicator, ncclAllToAll.comm, 32, "*");
  FIELD(stream, ncclAllToAll.stream, 40, "*");
  FIELD(count, ncclAllGather.sendcount, 16, "8");
  OFFSET(integers, ncclAllGather.datatype, 24);
  FIELD(communicator, ncclAllGather.comm, 32, "*");
  FIELD(stream, ncclAllGather.stream, 40, "*");
  FIELD(count, ncclGather.sendcount, 16, "8");
  OFFSET(integers, ncclGather.datatype, 24);
  FIELD(communicator, ncclGather.comm, 32, "*");
  FIELD(stream, ncclGather.stream, 40, "*");
  FIELD(count, ncclReduceScatter.recvcount, 16, "8");
  OFFSET(integers, ncclReduceScatter.datatype, 24);
  FIELD(communicator, ncclReduceScatter.comm, 32, "*");
  FIELD(stream, ncclReduceScatter.stream, 40, "*");
  FIELD(count, ncclScatter.recvcount, 16, "8");
  OFFSET(integers, ncclScatter.datatype, 24);
  FIELD(communicator, ncclScatter.comm, 32, "*");
  FIELD(stream, ncclScatter.stream, 40, "*");
};

STRUCT(RcclReduce, Rccl) {
  FIELD(count, ncclReduce.count, 16, "8");
  OFFSET(integers, ncclReduce.datatype, 24);
  FIELD(communicator, ncclReduce.comm, 40, "*");
  FIELD(stream, ncclReduce.stream, 48, "*");
};

STRUCT(RcclMessage, Rccl) {
  FIELD(count, ncclSend.count, 8, "8");
  OFFSET(integers, ncclSend.datatype, 16);
  FIELD(communicator, ncclSend.comm, 24, "*");
  FIELD(stream, ncclSend.stream, 32, "*");
  FIELD(count, ncclRecv.count, 8, "8");
  OFFSET(integers, ncclRecv.datatype, 16);
  FIELD(communicator, ncclRecv.comm, 24, "*");
  FIELD(stream, ncclRecv.stream, 32, "*");
};

STRUCT(RcclAllToAllv, Rccl) {
  FIELD(sent, ncclAllToAllv.sendcounts, 8, "*8");
  FIELD(received, ncclAllToAllv.recvcounts, 32, "*8");
  FIELD(data_type, ncclAllToAllv.datatype, 48, "4");
  FIELD(communicator, ncclAllToAllv.comm, 56, "*");
  FIELD(stream, ncclAllToAllv.stream, 64, "*");
};

STRUCT(RcclInitRank, Rccl) {
  FIELD(made, ncclCommInitRank.newcomm, 0, "**");
  FIELD(ranks, ncclCommInitRank.nranks, 8, "4");
  FIELD(unique_id, ncclCommInitRank.commId, 12, "128");
  FIELD(rank, ncclCommInitRank.myrank, 140, "4");
  FIELD(made, ncclCommInitRankConfig.comm, 0, "**");
  FIELD(ranks, ncclCommInitRankConfig.nranks, 8, "4");
  FIELD(unique_id, ncclCommInitRankConfig.commId, 12, "128");
  FIELD(rank, ncclCommInitRankConfig.myrank, 140, "4");
};

STRUCT(RcclInitAll, Rccl) {
  FIELD(made, ncclCommInitAll.comms, 0, "**");
  FIELD(ranks, ncclCommInitAll.ndev, 8, "4");
};

STRUCT(RcclSplit, Rccl) {
  FIELD(parent, ncclCommSplit.comm, 0, "*");
  FIELD(color, ncclCommSplit.color, 8, "4");
  FIELD(made, ncclCommSplit.newcomm, 16, "**");
};

STRUCT(First<const void*>, Rccl) {
  FIELD(argument, ncclCommDestroy.comm, 0, "*");
  FIELD(argument, ncclCommAbort.comm, 0, "*");
};

constexpr auto rccl_type(std::string_view name) {
  return std::ranges::find(kRcclTypes, name) - kRcclTypes.begin();
}

VALUE(kRcclInProgress, ncclInProgress, 7);
VALUE(rccl_type("ncclInt8"), ncclInt8, 0);
VALUE(rccl_type("ncclUint8"), ncclUint8, 1);
VALUE(rccl_type("ncclInt32"), ncclInt32, 2);
VALUE(rccl_type("ncclUint32"), ncclUint32, 3);
VALUE(rccl_type("ncclInt64"), ncclInt64, 4);
VALUE(rccl_type("ncclUint64"), ncclUint64, 5);
VALUE(rccl_type("ncclFloat16"), ncclFloat16, 6);
VALUE(rccl_type("ncclFloat32"), ncclFloat32, 7);
VALUE(rccl_type("ncclFloat64"), ncclFloat64, 8);
VALUE(rccl_type("ncclBfloat16"), ncclBfloat16, 9);
// They are ncclFp8E4M3 and ncclFp8E5M2 in the SDK's copy of rccl.h, which an installed RCCL
// replaces.
static_assert(rccl_type("ncclFloat8e4m3") == 10 && rccl_type("ncclFloat8e5m2") == 11);

template <class Record>
using OnRecord = void(Record, std::uint64_t* kept, void* data);

// Before 1.0.
#if ROCPROFILER_VERSION_MAJOR >= 1
#undef IN_HEADERS
#define IN_HEADERS(...)
#endif

STRUCT(CallbackRecord0, rocprofiler_callback_tracing_record_t) {
  SIZE(56);
  FIELD(context, context_id, 0, "8");
  FIELD(thread, thread_id, 8, "8");
  FIELD(correlation, correlation_id, 16, "16");
  FIELD(domain, kind, 32, "4");
  FIELD(operation, operation, 36, "4");
  FIELD(phase, phase, 40, "4");
  FIELD(payload, payload, 48, "*");
};
CALL(OnRecord<CallbackRecord0>, rocprofiler_callback_tracing_cb_t, "void(56, *8, *)");

// It grew to 16 bytes later, of which we read the first 8.
STRUCT(Agent, rocprofiler_agent_v0_t) { FIELD(unique_id, uuid, 296, "8"); };

// From 1.0.
#undef IN_HEADERS
#if ROCPROFILER_VERSION_MAJOR >= 1
#define IN_HEADERS(...) __VA_ARGS__
#else
#define IN_HEADERS(...)
#endif

VALUE(sdk_version(1, 2, 3), ROCPROFILER_SDK_COMPUTE_VERSION(1, 2, 3), 10203);

STRUCT(CallbackRecord1, rocprofiler_callback_tracing_record_t) {
  SIZE(64);
  FIELD(context, context_id, 0, "8");
  FIELD(thread, thread_id, 8, "8");
  FIELD(correlation, correlation_id, 16, "24");
  FIELD(domain, kind, 40, "4");
  FIELD(operation, operation, 44, "4");
  FIELD(phase, phase, 48, "4");
  FIELD(payload, payload, 56, "*");
};
CALL(OnRecord<CallbackRecord1>, rocprofiler_callback_tracing_cb_t, "void(64, *8, *)");

VALUE(Buffered::dropped, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_DROPPED_EVENTS, 28);
VALUE(Buffered::migration, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_MIGRATE, 29);
VALUE(Buffered::fault, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_FAULT, 30);
VALUE(kTracingCategory, ROCPROFILER_BUFFER_CATEGORY_TRACING, 1);
VALUE(kLossless, ROCPROFILER_BUFFER_POLICY_LOSSLESS, 2);
VALUE(kByPrefetch, ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH, 0);
VALUE(kByGpuFault, ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_GPU, 1);
VALUE(kByCpuFault, ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_CPU, 2);
VALUE(kByEviction, ROCPROFILER_KFD_PAGE_MIGRATE_TTM_EVICTION, 3);

STRUCT(RecordHeader, rocprofiler_record_header_t) {
  FIELD(category, category, 0, "4");
  FIELD(kind, kind, 4, "4");
  FIELD(payload, payload, 8, "*");
};

STRUCT(MigrationRecord, rocprofiler_buffer_tracing_kfd_page_migrate_record_t) {
  START_OF(96);
  FIELD(common.size, size, 0, "8");
  FIELD(common.kind, kind, 8, "4");
  FIELD(common.operation, operation, 12, "4");
  FIELD(common.start, start_timestamp, 16, "8");
  FIELD(common.end, end_timestamp, 24, "8");
  FIELD(common.process, pid, 32, "4");
  FIELD(first_address, start_address, 40, "8");
  FIELD(end_address, end_address, 48, "8");
  FIELD(from, src_agent, 56, "8");
  FIELD(to, dst_agent, 64, "8");
  FIELD(error, error_code, 88, "4");
};

STRUCT(FaultRecord, rocprofiler_buffer_tracing_kfd_page_fault_record_t) {
  START_OF(56);
  FIELD(common.size, size, 0, "8");
  FIELD(common.kind, kind, 8, "4");
  FIELD(common.operation, operation, 12, "4");
  FIELD(common.start, start_timestamp, 16, "8");
  FIELD(common.end, end_timestamp, 24, "8");
  FIELD(common.process, pid, 32, "4");
  FIELD(agent, agent_id, 40, "8");
};

STRUCT(DroppedRecord, rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t) {
  FIELD(size, size, 0, "8");
  FIELD(kind, kind, 8, "4");
  FIELD(operation, operation, 12, "4");
  FIELD(time, timestamp, 16, "8");
  FIELD(process, pid, 24, "4");
  FIELD(count, count, 28, "4");
};

CALL(CountingFunctions::iterate_agent_supported_counters,
     rocprofiler_iterate_agent_supported_counters, "4(8, *, *)");
CALL(CountingFunctions::query_counter_info, rocprofiler_query_counter_info, "4(8, 4, *)");
CALL(CountingFunctions::query_record_counter_id, rocprofiler_query_record_counter_id, "4(8, *8)");
CALL(CountingFunctions::create_counter_config, rocprofiler_create_counter_config,
     "4(8, *8, 8, *8)");
CALL(CountingFunctions::configure_device_counting_service,
     rocprofiler_configure_device_counting_service, "4(8, 8, 8, *, *)");
CALL(CountingFunctions::sample_device_counting_service, rocprofiler_sample_device_counting_service,
     "4(8, 8, 4, *, *8)");
CALL(SetCounterConfig, rocprofiler_device_counting_agent_cb_t, "4(8, 8)");
CALL(ChooseCounters, rocprofiler_device_counting_service_cb_t, "void(8, 8, *, *)");
CALL(TakeCounters, rocprofiler_available_counters_cb_t, "4(8, *8, 8, *)");

VALUE(kContextConflict, ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT, 12);
VALUE(kDispatchConflict, ROCPROFILER_STATUS_ERROR_AGENT_DISPATCH_CONFLICT, 31);
VALUE(kPermissionDenied, ROCPROFILER_STATUS_ERROR_PERMISSION_DENIED, 40);
VALUE(kCounterInfoVersion, ROCPROFILER_COUNTER_INFO_VERSION_0, 1);

STRUCT(CounterInfo, rocprofiler_counter_info_v0_t) {
  SIZE(48);
  FIELD(id, id, 0, "8");
  FIELD(name, name, 8, "*1");
  FIELD(description, description, 16, "*1");
  FIELD(block, block, 24, "*1");
  FIELD(expression, expression, 32, "*1");
};

// A bit field has no offset. So these are placed as the two members after `expression`, each of
// which wraps around after one bit.
template <class Info>
constexpr bool ends_in_two_flags() {
  Info info{{}, nullptr, nullptr, nullptr, nullptr, 1, 0};
  const bool in_order = info.is_constant == 1 && info.is_derived == 0;
  return in_order && ++info.is_constant == 0 && --info.is_derived == 1;
}
VALUE(ends_in_two_flags<CounterInfo>(), ends_in_two_flags<rocprofiler_counter_info_v0_t>(), 1);

STRUCT(CounterRecord, rocprofiler_counter_record_t) {
  SIZE(40);
  FIELD(instance, id, 0, "8");
  FIELD(value, counter_value, 8, "f8");
  FIELD(dispatch, dispatch_id, 16, "8");
  FIELD(user_data, user_data, 24, "8");
  FIELD(agent, agent_id, 32, "8");
};

}  // namespace otel_gpu::rocm
