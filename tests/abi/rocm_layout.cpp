// Holds our declarations to rocprofiler-sdk's headers, where ROCm is installed or ROCM_PATH names
// it. It passes by compiling.

#include <cstddef>
#include <type_traits>

#include "sources/rocm/abi.h"
#include "sources/rocm/arguments.h"
#include "sources/rocm/counters/abi.h"

#if __has_include(<rocprofiler-sdk/rocprofiler.h>)
#define __HIP_PLATFORM_AMD__
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

namespace otel_gpu::rocm {

#define SAME_PLACE(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(std::declval<Ours>().ours) == sizeof(std::declval<Theirs>().theirs))
#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))

// Two functions are called alike if their arguments have the same sizes, and so on for callbacks.
template <class Ours, class Theirs>
constexpr bool kAlike = sizeof(Ours) == sizeof(Theirs);
template <class Theirs>
constexpr bool kAlike<void, Theirs> = std::is_void_v<Theirs>;
template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool kAlike<Result (*)(Ours...), TheirResult (*)(Theirs...)> =
    kAlike<Result, TheirResult> && (kAlike<Ours, Theirs> && ...);
#define SAME_CALL(name) \
  static_assert(kAlike<decltype(Functions::name), decltype(&rocprofiler_##name)>)

SAME_CALL(create_context);
SAME_CALL(start_context);
SAME_CALL(stop_context);
SAME_CALL(get_timestamp);
SAME_CALL(get_status_string);
SAME_CALL(query_available_agents);
SAME_CALL(iterate_callback_tracing_kind_operations);
SAME_CALL(query_callback_tracing_kind_operation_name);
SAME_CALL(configure_callback_tracing_service);
SAME_CALL(create_buffer);
SAME_CALL(configure_buffer_tracing_service);
SAME_CALL(flush_buffer);
static_assert(kAlike<ConfigureResult* (*)(std::uint32_t, const char*, std::uint32_t, void*),
                     rocprofiler_configure_func_t>);
static_assert(kAlike<Status (*)(int*), decltype(&rocprofiler_is_initialized)>);
static_assert(kAlike<decltype(ConfigureResult::initialize), rocprofiler_tool_initialize_t>);
static_assert(kAlike<decltype(ConfigureResult::finalize), rocprofiler_tool_finalize_t>);
static_assert(sizeof(ConfigureResult) == sizeof(rocprofiler_tool_configure_result_t));
SAME_PLACE(ConfigureResult, initialize, rocprofiler_tool_configure_result_t, initialize);
SAME_PLACE(ConfigureResult, finalize, rocprofiler_tool_configure_result_t, finalize);
SAME_PLACE(ConfigureResult, data, rocprofiler_tool_configure_result_t, tool_data);

SAME_VALUE(sdk_version(ROCPROFILER_VERSION_MAJOR, ROCPROFILER_VERSION_MINOR,
                       ROCPROFILER_VERSION_PATCH),
           ROCPROFILER_VERSION);
SAME_VALUE(kSuccess, ROCPROFILER_STATUS_SUCCESS);
SAME_VALUE(Domain::hip, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API);
SAME_VALUE(Domain::roctx, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API);
SAME_VALUE(Domain::code_object, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT);
SAME_VALUE(Domain::dispatch, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH);
SAME_VALUE(Domain::copy, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY);
SAME_VALUE(Domain::rccl, ROCPROFILER_CALLBACK_TRACING_RCCL_API);
SAME_VALUE(Domain::allocation, ROCPROFILER_CALLBACK_TRACING_MEMORY_ALLOCATION);
SAME_VALUE(Domain::runtime, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION);
SAME_VALUE(Phase::none, ROCPROFILER_CALLBACK_PHASE_NONE);
SAME_VALUE(Phase::enter, ROCPROFILER_CALLBACK_PHASE_ENTER);
SAME_VALUE(Phase::exit, ROCPROFILER_CALLBACK_PHASE_EXIT);
SAME_VALUE(Phase::exit, ROCPROFILER_CALLBACK_PHASE_UNLOAD);
SAME_VALUE(kKernelSymbol, ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER);
SAME_VALUE(kEnqueue, ROCPROFILER_KERNEL_DISPATCH_ENQUEUE);
SAME_VALUE(kComplete, ROCPROFILER_KERNEL_DISPATCH_COMPLETE);
SAME_VALUE(kFree, ROCPROFILER_MEMORY_ALLOCATION_FREE);
SAME_VALUE(kVirtualFree, ROCPROFILER_MEMORY_ALLOCATION_VMEM_FREE);
SAME_VALUE(kHsaStarted, ROCPROFILER_RUNTIME_INITIALIZATION_HSA);
SAME_VALUE(kRcclStarted, ROCPROFILER_RUNTIME_INITIALIZATION_RCCL);

using Record = std::conditional_t<ROCPROFILER_VERSION_MAJOR == 0, CallbackRecord0, CallbackRecord1>;
static_assert(kAlike<void (*)(Record, std::uint64_t*, void*), rocprofiler_callback_tracing_cb_t>);
static_assert(sizeof(rocprofiler_user_data_t) == sizeof(std::uint64_t));
SAME_PLACE(Record, domain, rocprofiler_callback_tracing_record_t, kind);
SAME_PLACE(Record, operation, rocprofiler_callback_tracing_record_t, operation);
SAME_PLACE(Record, phase, rocprofiler_callback_tracing_record_t, phase);
SAME_PLACE(Record, payload, rocprofiler_callback_tracing_record_t, payload);

SAME_VALUE(kAgentVersion, ROCPROFILER_AGENT_INFO_VERSION_0);
SAME_VALUE(kGpu, ROCPROFILER_AGENT_TYPE_GPU);
SAME_PLACE(Agent, size, rocprofiler_agent_v0_t, size);
SAME_PLACE(Agent, id, rocprofiler_agent_v0_t, id);
SAME_PLACE(Agent, type, rocprofiler_agent_v0_t, type);
SAME_PLACE(Agent, pci_location, rocprofiler_agent_v0_t, location_id);
SAME_PLACE(Agent, pci_domain, rocprofiler_agent_v0_t, domain);
SAME_PLACE(Agent, product_name, rocprofiler_agent_v0_t, product_name);
SAME_PLACE(Agent, index_in_type, rocprofiler_agent_v0_t, logical_node_type_id);
SAME_PLACE(Agent, visible_to, rocprofiler_agent_v0_t, runtime_visibility);
static_assert(offsetof(Agent, unique_id) == offsetof(rocprofiler_agent_v0_t, uuid));  // It grew.
SAME_VALUE(kVisibleToHip,
           __builtin_bit_cast(std::uint32_t, rocprofiler_agent_runtime_visiblity_t{.hip = 1}));

using TheirSymbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
SAME_PLACE(KernelSymbol, kernel, TheirSymbol, kernel_id);
SAME_PLACE(KernelSymbol, name, TheirSymbol, kernel_name);
SAME_PLACE(KernelSymbol, vector_registers, TheirSymbol, arch_vgpr_count);
SAME_PLACE(KernelSymbol, accumulation_registers, TheirSymbol, accum_vgpr_count);

using TheirDispatch = rocprofiler_callback_tracing_kernel_dispatch_data_t;
static_assert(sizeof(Dispatch) <= sizeof(TheirDispatch));
SAME_PLACE(Dispatch, start, TheirDispatch, start_timestamp);
SAME_PLACE(Dispatch, end, TheirDispatch, end_timestamp);
SAME_PLACE(Dispatch, agent, TheirDispatch, dispatch_info.agent_id);
SAME_PLACE(Dispatch, queue, TheirDispatch, dispatch_info.queue_id);
SAME_PLACE(Dispatch, kernel, TheirDispatch, dispatch_info.kernel_id);
SAME_PLACE(Dispatch, id, TheirDispatch, dispatch_info.dispatch_id);
SAME_PLACE(Dispatch, private_bytes, TheirDispatch, dispatch_info.private_segment_size);
SAME_PLACE(Dispatch, group_bytes, TheirDispatch, dispatch_info.group_segment_size);
SAME_PLACE(Dispatch, workgroup, TheirDispatch, dispatch_info.workgroup_size);
SAME_PLACE(Dispatch, grid, TheirDispatch, dispatch_info.grid_size);

using TheirCopy = rocprofiler_callback_tracing_memory_copy_data_t;
static_assert(sizeof(Copy) <= sizeof(TheirCopy));
SAME_PLACE(Copy, start, TheirCopy, start_timestamp);
SAME_PLACE(Copy, end, TheirCopy, end_timestamp);
SAME_PLACE(Copy, to, TheirCopy, dst_agent_id);
SAME_PLACE(Copy, from, TheirCopy, src_agent_id);
SAME_PLACE(Copy, bytes, TheirCopy, bytes);

using TheirMemoryCall = rocprofiler_callback_tracing_memory_allocation_data_t;
SAME_PLACE(MemoryCall, agent, TheirMemoryCall, agent_id);
SAME_PLACE(MemoryCall, address, TheirMemoryCall, address);
SAME_PLACE(MemoryCall, bytes, TheirMemoryCall, allocation_size);

#if ROCPROFILER_VERSION_MAJOR >= 1
SAME_VALUE(Buffered::dropped, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_DROPPED_EVENTS);
SAME_VALUE(Buffered::migration, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_MIGRATE);
SAME_VALUE(Buffered::fault, ROCPROFILER_BUFFER_TRACING_KFD_PAGE_FAULT);
SAME_VALUE(kTracingCategory, ROCPROFILER_BUFFER_CATEGORY_TRACING);
SAME_VALUE(kLossless, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
SAME_VALUE(kByPrefetch, ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH);
SAME_VALUE(kByGpuFault, ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_GPU);
SAME_VALUE(kByCpuFault, ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_CPU);
SAME_VALUE(kByEviction, ROCPROFILER_KFD_PAGE_MIGRATE_TTM_EVICTION);
SAME_PLACE(RecordHeader, category, rocprofiler_record_header_t, category);
SAME_PLACE(RecordHeader, kind, rocprofiler_record_header_t, kind);
SAME_PLACE(RecordHeader, payload, rocprofiler_record_header_t, payload);

using TheirMigration = rocprofiler_buffer_tracing_kfd_page_migrate_record_t;
static_assert(sizeof(MigrationRecord) <= sizeof(TheirMigration));
SAME_PLACE(MigrationRecord, common.operation, TheirMigration, operation);
SAME_PLACE(MigrationRecord, common.start, TheirMigration, start_timestamp);
SAME_PLACE(MigrationRecord, common.end, TheirMigration, end_timestamp);
SAME_PLACE(MigrationRecord, first_address, TheirMigration, start_address);
SAME_PLACE(MigrationRecord, end_address, TheirMigration, end_address);
SAME_PLACE(MigrationRecord, from, TheirMigration, src_agent);
SAME_PLACE(MigrationRecord, to, TheirMigration, dst_agent);
SAME_PLACE(MigrationRecord, error, TheirMigration, error_code);

using TheirFault = rocprofiler_buffer_tracing_kfd_page_fault_record_t;
SAME_PLACE(FaultRecord, common.start, TheirFault, start_timestamp);
SAME_PLACE(FaultRecord, common.end, TheirFault, end_timestamp);
SAME_PLACE(FaultRecord, agent, TheirFault, agent_id);
SAME_PLACE(DroppedRecord, count, rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t,
           count);
#endif

template <class Payload>
constexpr bool kArgumentsFirst = offsetof(Payload, args) == sizeof(std::uint64_t);
template <class Payload>
constexpr bool kResultLast = offsetof(Payload, retval) == sizeof(Payload) - sizeof(std::uint64_t);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_hip_api_data_t>);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_rccl_api_data_t>);
static_assert(kArgumentsFirst<rocprofiler_callback_tracing_marker_api_data_t>);
static_assert(kResultLast<rocprofiler_callback_tracing_rccl_api_data_t>);
static_assert(kResultLast<rocprofiler_callback_tracing_marker_api_data_t>);

using Hip = rocprofiler_hip_api_args_t;
using Rccl = rocprofiler_rccl_api_args_t;
using Roctx = rocprofiler_marker_api_args_t;
#define COMES_FIRST(Theirs, theirs) \
  static_assert(offsetof(Theirs, theirs) == 0 && sizeof(std::declval<Theirs>().theirs) == 8)
#define COPY_OF_KIND(call)                         \
  SAME_PLACE(HipCopy, bytes, Hip, call.sizeBytes); \
  SAME_PLACE(HipCopy, kind, Hip, call.kind)
#define WITH_ASYNC(Ours, ours, call, theirs) \
  SAME_PLACE(Ours, ours, Hip, call.theirs);  \
  SAME_PLACE(Ours, ours, Hip, call##Async.theirs)

SAME_VALUE(kHostToHost, hipMemcpyHostToHost);
SAME_VALUE(kHostToDevice, hipMemcpyHostToDevice);
SAME_VALUE(kDeviceToHost, hipMemcpyDeviceToHost);
SAME_VALUE(kDeviceToDevice, hipMemcpyDeviceToDevice);
COPY_OF_KIND(hipMemcpy);
COPY_OF_KIND(hipMemcpy_spt);
COPY_OF_KIND(hipMemcpyAsync);
COPY_OF_KIND(hipMemcpyAsync_spt);
COPY_OF_KIND(hipMemcpyWithStream);
WITH_ASYNC(HipCopy, bytes, hipMemcpyHtoD, sizeBytes);
WITH_ASYNC(HipCopy, bytes, hipMemcpyDtoH, sizeBytes);
WITH_ASYNC(HipCopy, bytes, hipMemcpyDtoD, sizeBytes);
WITH_ASYNC(HipPeerCopy, bytes, hipMemcpyPeer, sizeBytes);
WITH_ASYNC(HipPeerCopy, to_device, hipMemcpyPeer, dstDeviceId);
SAME_PLACE(HipPeerCopy, from_device, Hip, hipMemcpyPeer.srcDeviceId);
SAME_PLACE(HipPeerCopy, from_device, Hip, hipMemcpyPeerAsync.srcDevice);
WITH_ASYNC(HipFill, count, hipMemset, sizeBytes);
WITH_ASYNC(HipFill, count, hipMemsetD8, count);
WITH_ASYNC(HipFill, count, hipMemsetD16, count);
WITH_ASYNC(HipFill, count, hipMemsetD32, count);
SAME_PLACE(HipFill, count, Hip, hipMemset_spt.sizeBytes);
SAME_PLACE(HipFill, count, Hip, hipMemsetAsync_spt.sizeBytes);
SAME_PLACE(HipLaunch, stream, Hip, hipLaunchKernel.stream);
SAME_PLACE(HipLaunch, stream, Hip, hipLaunchKernel_spt.stream);
SAME_PLACE(HipLaunch, stream, Hip, hipExtLaunchKernel.stream);
COMES_FIRST(Hip, hipGraphLaunch.graphExec);
COMES_FIRST(Hip, hipGraphLaunch_spt.graphExec);

COMES_FIRST(Roctx, roctxRangePushA.message);
COMES_FIRST(Roctx, roctxRangeStartA.message);
COMES_FIRST(Roctx, roctxRangeStop.id);

#define RCCL_CALL(Ours, call, their_count)                                  \
  SAME_PLACE(Ours, count, Rccl, call.their_count);                          \
  static_assert(offsetof(Ours, integers) == offsetof(Rccl, call.datatype)); \
  SAME_PLACE(Ours, communicator, Rccl, call.comm);                          \
  SAME_PLACE(Ours, stream, Rccl, call.stream)

RCCL_CALL(RcclCollective, ncclAllReduce, count);
RCCL_CALL(RcclCollective, ncclAllGather, sendcount);
RCCL_CALL(RcclCollective, ncclReduceScatter, recvcount);
RCCL_CALL(RcclCollective, ncclBroadcast, count);
RCCL_CALL(RcclCollective, ncclAllToAll, count);
RCCL_CALL(RcclCollective, ncclGather, sendcount);
RCCL_CALL(RcclCollective, ncclScatter, recvcount);
RCCL_CALL(RcclReduce, ncclReduce, count);
RCCL_CALL(RcclMessage, ncclSend, count);
RCCL_CALL(RcclMessage, ncclRecv, count);
SAME_PLACE(RcclAllToAllv, sent, Rccl, ncclAllToAllv.sendcounts);
SAME_PLACE(RcclAllToAllv, received, Rccl, ncclAllToAllv.recvcounts);
SAME_PLACE(RcclAllToAllv, data_type, Rccl, ncclAllToAllv.datatype);
SAME_PLACE(RcclAllToAllv, communicator, Rccl, ncclAllToAllv.comm);
SAME_PLACE(RcclAllToAllv, stream, Rccl, ncclAllToAllv.stream);
SAME_PLACE(RcclInitRank, made, Rccl, ncclCommInitRank.newcomm);
SAME_PLACE(RcclInitRank, ranks, Rccl, ncclCommInitRank.nranks);
SAME_PLACE(RcclInitRank, unique_id, Rccl, ncclCommInitRank.commId);
SAME_PLACE(RcclInitRank, rank, Rccl, ncclCommInitRank.myrank);
SAME_PLACE(RcclInitRank, made, Rccl, ncclCommInitRankConfig.comm);
SAME_PLACE(RcclInitRank, ranks, Rccl, ncclCommInitRankConfig.nranks);
SAME_PLACE(RcclInitRank, unique_id, Rccl, ncclCommInitRankConfig.commId);
SAME_PLACE(RcclInitRank, rank, Rccl, ncclCommInitRankConfig.myrank);
SAME_PLACE(RcclInitAll, made, Rccl, ncclCommInitAll.comms);
SAME_PLACE(RcclInitAll, ranks, Rccl, ncclCommInitAll.ndev);
SAME_PLACE(RcclSplit, parent, Rccl, ncclCommSplit.comm);
SAME_PLACE(RcclSplit, color, Rccl, ncclCommSplit.color);
SAME_PLACE(RcclSplit, made, Rccl, ncclCommSplit.newcomm);
COMES_FIRST(Rccl, ncclCommDestroy.comm);
COMES_FIRST(Rccl, ncclCommAbort.comm);
SAME_VALUE(kRcclInProgress, ncclInProgress);

constexpr bool is_named(int type, std::string_view name) { return kRcclTypes[type] == name; }
#define SAME_TYPE(name) static_assert(is_named(name, #name))
SAME_TYPE(ncclInt8);
SAME_TYPE(ncclUint8);
SAME_TYPE(ncclInt32);
SAME_TYPE(ncclUint32);
SAME_TYPE(ncclInt64);
SAME_TYPE(ncclUint64);
SAME_TYPE(ncclFloat16);
SAME_TYPE(ncclFloat32);
SAME_TYPE(ncclFloat64);
SAME_TYPE(ncclBfloat16);

#if ROCPROFILER_VERSION_MAJOR >= 1
#define SAME_COUNTING_CALL(name) \
  static_assert(kAlike<decltype(CountingFunctions::name), decltype(&rocprofiler_##name)>)
SAME_COUNTING_CALL(iterate_agent_supported_counters);
SAME_COUNTING_CALL(query_counter_info);
SAME_COUNTING_CALL(query_record_counter_id);
SAME_COUNTING_CALL(create_counter_config);
SAME_COUNTING_CALL(configure_device_counting_service);
SAME_COUNTING_CALL(sample_device_counting_service);
SAME_VALUE(kContextConflict, ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT);
SAME_VALUE(kDispatchConflict, ROCPROFILER_STATUS_ERROR_AGENT_DISPATCH_CONFLICT);
SAME_VALUE(kPermissionDenied, ROCPROFILER_STATUS_ERROR_PERMISSION_DENIED);
SAME_VALUE(kCounterInfoVersion, ROCPROFILER_COUNTER_INFO_VERSION_0);
static_assert(sizeof(CounterInfo) == sizeof(rocprofiler_counter_info_v0_t));
SAME_PLACE(CounterInfo, name, rocprofiler_counter_info_v0_t, name);
SAME_PLACE(CounterInfo, description, rocprofiler_counter_info_v0_t, description);
static_assert(sizeof(CounterRecord) == sizeof(rocprofiler_counter_record_t));
SAME_PLACE(CounterRecord, instance, rocprofiler_counter_record_t, id);
SAME_PLACE(CounterRecord, value, rocprofiler_counter_record_t, counter_value);
#endif

}  // namespace otel_gpu::rocm
#endif
