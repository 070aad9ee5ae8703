// Holds our declarations to ITT's own, wherever its headers are found.

#include "same_layout.h"
#include "sources/xpu/itt_abi.h"

#if __has_include(<ittnotify_config.h>)
#include <ittnotify.h>
#include <ittnotify_config.h>

using namespace otel_gpu::xpu::itt;

SAME_PLACE(Domain, enabled, __itt_domain, flags);
SAME_PLACE(Domain, name, __itt_domain, nameA);
SAME_PLACE(Domain, collectors_data, __itt_domain, extra2);
SAME_PLACE(Domain, next, __itt_domain, next);
SAME_PLACE(String, text, __itt_string_handle, strA);
SAME_PLACE(String, next, __itt_string_handle, next);
SAME_PLACE(Function, name, __itt_api_info, name);
SAME_PLACE(Function, pointer, __itt_api_info, func_ptr);
SAME_PLACE(Function, absent, __itt_api_info, null_func);
SAME_PLACE(Client, functions, __itt_global, api_list_ptr);
static_assert(sizeof(Function) == sizeof(__itt_api_info));
SAME_VALUE(kUnsigned64, __itt_metadata_u64);

SAME_CALL(CreateDomain, decltype(__itt_domain_create_ptr));
SAME_CALL(CreateString, decltype(__itt_string_handle_create_ptr));
SAME_CALL(BeginTask, decltype(__itt_task_begin_ptr));
SAME_CALL(BeginTask, decltype(__itt_task_begin_overlapped_ptr));
SAME_CALL(EndTask, decltype(__itt_task_end_ptr));
SAME_CALL(EndOverlappedTask, decltype(__itt_task_end_overlapped_ptr));
SAME_CALL(AddMetadata, decltype(__itt_metadata_add_ptr));
#endif
