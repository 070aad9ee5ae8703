// Holds our declarations to PTI's own, wherever its headers are found.

#include "same_layout.h"
#include "sources/xpu/pti_abi.h"

#if __has_include(<pti/pti_callback.h>)
#include <pti/pti_callback.h>

using namespace otel_gpu::xpu::pti;

SAME_PLACE(KernelRecord, kind, pti_view_record_kernel, _view_kind);
SAME_PLACE(KernelRecord, queue, pti_view_record_kernel, _queue_handle);
SAME_PLACE(KernelRecord, name, pti_view_record_kernel, _name);
SAME_PLACE(KernelRecord, id, pti_view_record_kernel, _kernel_id);
SAME_PLACE(KernelRecord, times.append, pti_view_record_kernel, _append_timestamp);
SAME_PLACE(KernelRecord, times.start, pti_view_record_kernel, _start_timestamp);
SAME_PLACE(KernelRecord, times.end, pti_view_record_kernel, _end_timestamp);
SAME_PLACE(KernelRecord, times.submit, pti_view_record_kernel, _submit_timestamp);
SAME_PLACE(CopyRecord, kind, pti_view_record_memory_copy, _view_kind);
SAME_PLACE(CopyRecord, from, pti_view_record_memory_copy, _mem_src);
SAME_PLACE(CopyRecord, to, pti_view_record_memory_copy, _mem_dst);
SAME_PLACE(CopyRecord, queue, pti_view_record_memory_copy, _queue_handle);
SAME_PLACE(CopyRecord, id, pti_view_record_memory_copy, _mem_op_id);
SAME_PLACE(CopyRecord, bytes, pti_view_record_memory_copy, _bytes);
SAME_PLACE(CopyRecord, times.append, pti_view_record_memory_copy, _append_timestamp);
SAME_PLACE(CopyRecord, times.start, pti_view_record_memory_copy, _start_timestamp);
SAME_PLACE(CopyRecord, times.end, pti_view_record_memory_copy, _end_timestamp);
SAME_PLACE(CopyRecord, times.submit, pti_view_record_memory_copy, _submit_timestamp);
SAME_PLACE(PeerCopyRecord, kind, pti_view_record_memory_copy_p2p, _view_kind);
SAME_PLACE(PeerCopyRecord, queue, pti_view_record_memory_copy_p2p, _queue_handle);
SAME_PLACE(PeerCopyRecord, id, pti_view_record_memory_copy_p2p, _mem_op_id);
SAME_PLACE(PeerCopyRecord, bytes, pti_view_record_memory_copy_p2p, _bytes);
SAME_PLACE(PeerCopyRecord, times.append, pti_view_record_memory_copy_p2p, _append_timestamp);
SAME_PLACE(PeerCopyRecord, times.start, pti_view_record_memory_copy_p2p, _start_timestamp);
SAME_PLACE(PeerCopyRecord, times.end, pti_view_record_memory_copy_p2p, _end_timestamp);
SAME_PLACE(PeerCopyRecord, times.submit, pti_view_record_memory_copy_p2p, _submit_timestamp);
SAME_PLACE(FillRecord, kind, pti_view_record_memory_fill, _view_kind);
SAME_PLACE(FillRecord, queue, pti_view_record_memory_fill, _queue_handle);
SAME_PLACE(FillRecord, id, pti_view_record_memory_fill, _mem_op_id);
SAME_PLACE(FillRecord, bytes, pti_view_record_memory_fill, _bytes);
SAME_PLACE(FillRecord, times.append, pti_view_record_memory_fill, _append_timestamp);
SAME_PLACE(FillRecord, times.start, pti_view_record_memory_fill, _start_timestamp);
SAME_PLACE(FillRecord, times.end, pti_view_record_memory_fill, _end_timestamp);
SAME_PLACE(FillRecord, times.submit, pti_view_record_memory_fill, _submit_timestamp);
SAME_PLACE(WaitRecord, event, pti_view_record_synchronization, _event_handle);
SAME_PLACE(WaitRecord, correlation, pti_view_record_synchronization, _correlation_id);
SAME_PLACE(CallRecord, correlation, pti_view_record_api, _correlation_id);
SAME_PLACE(CorrelationRecord, correlation, pti_view_record_external_correlation, _correlation_id);
SAME_PLACE(Operation, kind, pti_gpu_op_details, _operation_kind);
SAME_PLACE(Operation, id, pti_gpu_op_details, _operation_id);
SAME_PLACE(Operations, list_flags, pti_callback_gpu_op_data, _cmd_list_properties);
SAME_PLACE(Operations, list, pti_callback_gpu_op_data, _cmd_list_handle);
SAME_PLACE(Operations, device, pti_callback_gpu_op_data, _device_handle);
SAME_PLACE(Operations, phase, pti_callback_gpu_op_data, _phase);
SAME_PLACE(Operations, result, pti_callback_gpu_op_data, _return_code);
SAME_PLACE(Operations, count, pti_callback_gpu_op_data, _operation_count);
SAME_PLACE(Operations, each, pti_callback_gpu_op_data, _operation_details);
SAME_PLACE(Version, major, pti_version, _major);
SAME_PLACE(Version, minor, pti_version, _minor);
SAME_PLACE(Version, patch, pti_version, _patch);
static_assert(sizeof(Operation) == sizeof(pti_gpu_op_details));

SAME_VALUE(kSuccess, PTI_SUCCESS);
SAME_VALUE(kBadArgument, PTI_ERROR_BAD_ARGUMENT);
SAME_VALUE(kNoCallbacks, PTI_ERROR_NO_CALLBACKS_SET);
SAME_VALUE(Kind::none, PTI_VIEW_INVALID);
SAME_VALUE(Kind::kernel, PTI_VIEW_DEVICE_GPU_KERNEL);
SAME_VALUE(Kind::driver_call, PTI_VIEW_DRIVER_API);
SAME_VALUE(Kind::correlation, PTI_VIEW_EXTERNAL_CORRELATION);
SAME_VALUE(Kind::copy, PTI_VIEW_DEVICE_GPU_MEM_COPY);
SAME_VALUE(Kind::fill, PTI_VIEW_DEVICE_GPU_MEM_FILL);
SAME_VALUE(Kind::peer_copy, PTI_VIEW_DEVICE_GPU_MEM_COPY_P2P);
SAME_VALUE(Kind::wait, PTI_VIEW_DEVICE_SYNCHRONIZATION);
SAME_VALUE(Memory::pageable, PTI_VIEW_MEMORY_TYPE_MEMORY);
SAME_VALUE(Memory::pinned, PTI_VIEW_MEMORY_TYPE_HOST);
SAME_VALUE(Memory::device, PTI_VIEW_MEMORY_TYPE_DEVICE);
SAME_VALUE(Memory::shared, PTI_VIEW_MEMORY_TYPE_SHARED);
SAME_VALUE(Domain::appended, PTI_CB_DOMAIN_DRIVER_GPU_OPERATION_APPENDED);
SAME_VALUE(Domain::completed, PTI_CB_DOMAIN_DRIVER_GPU_OPERATION_COMPLETED);
SAME_VALUE(Phase::enter, PTI_CB_PHASE_API_ENTER);
SAME_VALUE(Phase::exit, PTI_CB_PHASE_API_EXIT);
SAME_VALUE(OperationKind::kernel, PTI_GPU_OPERATION_KIND_KERNEL);
SAME_VALUE(OperationKind::memory, PTI_GPU_OPERATION_KIND_MEMORY);
SAME_VALUE(kImmediateList, PTI_BACKEND_COMMAND_LIST_TYPE_IMMEDIATE);
SAME_VALUE(kLevelZeroCalls, PTI_API_GROUP_LEVELZERO);
SAME_VALUE(kCopyFromContextCall, zeCommandListAppendMemoryCopyFromContext_id);

SAME_CALL(RequestBuffer, pti_fptr_buffer_requested);
SAME_CALL(CompleteBuffer, pti_fptr_buffer_completed);
SAME_CALL(Callback, pti_callback_function);
SAME_CALL(GetVersion, decltype(ptiVersion));
SAME_CALL(NameMemory, decltype(ptiViewMemoryTypeToString));
SAME_CALL(NameCall, decltype(ptiViewGetApiIdName));
SAME_CALL(SetBufferCallbacks, decltype(ptiViewSetCallbacks));
SAME_CALL(SwitchView, decltype(ptiViewEnable));
SAME_CALL(SwitchView, decltype(ptiViewDisable));
SAME_CALL(Flush, decltype(ptiFlushAllViews));
SAME_CALL(GetNextRecord, decltype(ptiViewGetNextRecord));
SAME_CALL(GetTimestamp, decltype(ptiViewGetTimestamp));
SAME_CALL(Subscribe, decltype(ptiCallbackSubscribe));
SAME_CALL(Unsubscribe, decltype(ptiCallbackUnsubscribe));
SAME_CALL(EnableDomain, decltype(ptiCallbackEnableDomain));
#endif
