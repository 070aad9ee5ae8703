// PTI. The numbers are from sdk/include in github.com/intel/pti-gpu: release 0.16.0, the oldest
// that we take, commit a45bf6a2e34dd2db7bb38cfd73512af4001ac83b.

#include "sources/xpu/pti_abi.h"
#include "table.h"

#ifdef WITH_HEADERS
#include <pti/pti_callback.h>
#endif

namespace otel_gpu::xpu::pti {

VALUE(kSuccess, PTI_SUCCESS, 0);
VALUE(kBadArgument, PTI_ERROR_BAD_ARGUMENT, 3);
VALUE(kNoCallbacks, PTI_ERROR_NO_CALLBACKS_SET, 4);
VALUE(Kind::none, PTI_VIEW_INVALID, 0);
VALUE(Kind::kernel, PTI_VIEW_DEVICE_GPU_KERNEL, 1);
VALUE(Kind::driver_call, PTI_VIEW_DRIVER_API, 3);
VALUE(Kind::correlation, PTI_VIEW_EXTERNAL_CORRELATION, 7);
VALUE(Kind::copy, PTI_VIEW_DEVICE_GPU_MEM_COPY, 8);
VALUE(Kind::fill, PTI_VIEW_DEVICE_GPU_MEM_FILL, 9);
VALUE(Kind::peer_copy, PTI_VIEW_DEVICE_GPU_MEM_COPY_P2P, 10);
VALUE(Kind::wait, PTI_VIEW_DEVICE_SYNCHRONIZATION, 11);
VALUE(Memory::pageable, PTI_VIEW_MEMORY_TYPE_MEMORY, 0);
VALUE(Memory::pinned, PTI_VIEW_MEMORY_TYPE_HOST, 1);
VALUE(Memory::device, PTI_VIEW_MEMORY_TYPE_DEVICE, 2);
VALUE(Memory::shared, PTI_VIEW_MEMORY_TYPE_SHARED, 3);
VALUE(Domain::appended, PTI_CB_DOMAIN_DRIVER_GPU_OPERATION_APPENDED, 4);
VALUE(Domain::completed, PTI_CB_DOMAIN_DRIVER_GPU_OPERATION_COMPLETED, 6);
VALUE(Phase::enter, PTI_CB_PHASE_API_ENTER, 1);
VALUE(Phase::exit, PTI_CB_PHASE_API_EXIT, 2);
VALUE(OperationKind::kernel, PTI_GPU_OPERATION_KIND_KERNEL, 1);
VALUE(OperationKind::memory, PTI_GPU_OPERATION_KIND_MEMORY, 2);
VALUE(kImmediateList, PTI_BACKEND_COMMAND_LIST_TYPE_IMMEDIATE, 2);
VALUE(kLevelZeroCalls, PTI_API_GROUP_LEVELZERO, 1);
VALUE(kCopyFromContextCall, zeCommandListAppendMemoryCopyFromContext_id, 44);

STRUCT(Version, pti_version) {
  SIZE(12);
  FIELD(major, _major, 0, "4");
  FIELD(minor, _minor, 4, "4");
  FIELD(patch, _patch, 8, "4");
};

STRUCT(KernelRecord, pti_view_record_kernel) {
  START_OF(168);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(queue, _queue_handle, 8, "*");
  FIELD(context, _context_handle, 16, "*");
  FIELD(name, _name, 24, "*1");
  FIELD(source_file, _source_file_name, 32, "*1");
  FIELD(source_line, _source_line_number, 40, "8");
  FIELD(id, _kernel_id, 48, "8");
  FIELD(correlation, _correlation_id, 56, "4");
  FIELD(thread, _thread_id, 60, "4");
  FIELD(pci, _pci_address, 64, "16");
  FIELD(device, _device_uuid, 80, "16");
  FIELD(times.append, _append_timestamp, 96, "8");
  FIELD(times.start, _start_timestamp, 104, "8");
  FIELD(times.end, _end_timestamp, 112, "8");
  FIELD(times.submit, _submit_timestamp, 120, "8");
};

STRUCT(CopyRecord, pti_view_record_memory_copy) {
  START_OF(136);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(route, _memcpy_type, 4, "4");
  FIELD(from, _mem_src, 8, "4");
  FIELD(to, _mem_dst, 12, "4");
  FIELD(queue, _queue_handle, 16, "*");
  FIELD(context, _context_handle, 24, "*");
  FIELD(name, _name, 32, "*1");
  FIELD(pci, _pci_address, 40, "16");
  FIELD(device, _device_uuid, 56, "16");
  FIELD(id, _mem_op_id, 72, "8");
  FIELD(correlation, _correlation_id, 80, "4");
  FIELD(thread, _thread_id, 84, "4");
  FIELD(times.append, _append_timestamp, 88, "8");
  FIELD(times.start, _start_timestamp, 96, "8");
  FIELD(times.end, _end_timestamp, 104, "8");
  FIELD(times.submit, _submit_timestamp, 112, "8");
  FIELD(bytes, _bytes, 120, "8");
};

STRUCT(PeerCopyRecord, pti_view_record_memory_copy_p2p) {
  START_OF(168);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(route, _memcpy_type, 4, "4");
  FIELD(from, _mem_src, 8, "4");
  FIELD(to, _mem_dst, 12, "4");
  FIELD(queue, _queue_handle, 16, "*");
  FIELD(context, _context_handle, 24, "*");
  FIELD(name, _name, 32, "*1");
  FIELD(pci, _src_pci_address, 40, "16");
  FIELD(destination_pci, _dst_pci_address, 56, "16");
  FIELD(device, _src_uuid, 72, "16");
  FIELD(destination, _dst_uuid, 88, "16");
  FIELD(id, _mem_op_id, 104, "8");
  FIELD(correlation, _correlation_id, 112, "4");
  FIELD(thread, _thread_id, 116, "4");
  FIELD(times.append, _append_timestamp, 120, "8");
  FIELD(times.start, _start_timestamp, 128, "8");
  FIELD(times.end, _end_timestamp, 136, "8");
  FIELD(times.submit, _submit_timestamp, 144, "8");
  FIELD(bytes, _bytes, 152, "8");
};

STRUCT(FillRecord, pti_view_record_memory_fill) {
  START_OF(136);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(memory, _mem_type, 4, "4");
  FIELD(queue, _queue_handle, 8, "*");
  FIELD(context, _context_handle, 16, "*");
  FIELD(name, _name, 24, "*1");
  FIELD(pci, _pci_address, 32, "16");
  FIELD(device, _device_uuid, 48, "16");
  FIELD(id, _mem_op_id, 64, "8");
  FIELD(correlation, _correlation_id, 72, "4");
  FIELD(thread, _thread_id, 76, "4");
  FIELD(times.append, _append_timestamp, 80, "8");
  FIELD(times.start, _start_timestamp, 88, "8");
  FIELD(times.end, _end_timestamp, 96, "8");
  FIELD(times.submit, _submit_timestamp, 104, "8");
  FIELD(bytes, _bytes, 112, "8");
};

STRUCT(WaitRecord, pti_view_record_synchronization) {
  START_OF(72);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(type, _synch_type, 4, "4");
  FIELD(context, _context_handle, 8, "*");
  FIELD(queue, _queue_handle, 16, "*");
  FIELD(event, _event_handle, 24, "*");
  FIELD(start, _start_timestamp, 32, "8");
  FIELD(end, _end_timestamp, 40, "8");
  FIELD(thread, _thread_id, 48, "4");
  FIELD(correlation, _correlation_id, 52, "4");
};

STRUCT(CallRecord, pti_view_record_api) {
  START_OF(48);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(start, _start_timestamp, 8, "8");
  FIELD(end, _end_timestamp, 16, "8");
  FIELD(group, _api_group, 24, "4");
  FIELD(call, _api_id, 28, "4");
  FIELD(process, _process_id, 32, "4");
  FIELD(thread, _thread_id, 36, "4");
  FIELD(correlation, _correlation_id, 40, "4");
};

STRUCT(CorrelationRecord, pti_view_record_external_correlation) {
  START_OF(24);
  FIELD(kind, _view_kind, 0, "4");
  FIELD(correlation, _correlation_id, 4, "4");
};

STRUCT(Operation, pti_gpu_op_details) {
  SIZE(32);
  FIELD(kind, _operation_kind, 0, "4");
  FIELD(id, _operation_id, 8, "8");
  FIELD(kernel, _kernel_handle, 16, "8");
  FIELD(name, _name, 24, "*1");
};

STRUCT(Operations, pti_callback_gpu_op_data) {
  FIELD(domain, _domain, 0, "4");
  FIELD(list_flags, _cmd_list_properties, 4, "4");
  FIELD(list, _cmd_list_handle, 8, "*");
  FIELD(queue, _queue_handle, 16, "*");
  FIELD(device, _device_handle, 24, "*");
  FIELD(phase, _phase, 32, "4");
  FIELD(result, _return_code, 36, "4");
  FIELD(correlation, _correlation_id, 40, "4");
  FIELD(count, _operation_count, 44, "4");
  FIELD(each, _operation_details, 48, "*");
};

CALL(RequestBuffer, pti_fptr_buffer_requested, "void(**1, *8)");
CALL(CompleteBuffer, pti_fptr_buffer_completed, "void(*1, 8, 8)");
CALL(Callback, pti_callback_function, "void(4, 4, 4, *, *, *, **)");
CALL(GetVersion, ptiVersion, "12()");
CALL(NameMemory, ptiViewMemoryTypeToString, "*1(4)");
CALL(NameCall, ptiViewGetApiIdName, "4(4, 4, **1)");
CALL(SetBufferCallbacks, ptiViewSetCallbacks, "4(*, *)");
CALL(SwitchView, ptiViewEnable, "4(4)");
CALL(SwitchView, ptiViewDisable, "4(4)");
CALL(Flush, ptiFlushAllViews, "4()");
CALL(GetNextRecord, ptiViewGetNextRecord, "4(*1, 8, **4)");
CALL(GetTimestamp, ptiViewGetTimestamp, "8()");
CALL(Subscribe, ptiCallbackSubscribe, "4(**, *, *)");
CALL(Unsubscribe, ptiCallbackUnsubscribe, "4(*)");
CALL(EnableDomain, ptiCallbackEnableDomain, "4(*, 4, 4, 4)");

}  // namespace otel_gpu::xpu::pti
