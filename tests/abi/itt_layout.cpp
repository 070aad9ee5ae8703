// ITT. The numbers are from release 3.26.3, as Intel's crate ittapi-sys 0.5.0 carries it.

#include "sources/xpu/itt_abi.h"
#include "table.h"

#ifdef WITH_HEADERS
#include <ittnotify.h>
#include <ittnotify_config.h>
#endif

namespace otel_gpu::xpu::itt {

VALUE(kUnsigned64, __itt_metadata_u64, 1);

STRUCT(Domain, __itt_domain) {
  SIZE(48);
  FIELD(enabled, flags, 0, "4");
  FIELD(name, nameA, 8, "*1");
  FIELD(tool_data, extra2, 32, "*");
  FIELD(next, next, 40, "*");
};

STRUCT(String, __itt_string_handle) {
  SIZE(40);
  FIELD(text, strA, 0, "*1");
  FIELD(tool_data, extra2, 24, "*");
  FIELD(next, next, 32, "*");
};

STRUCT(Function, __itt_api_info) {
  SIZE(40);
  FIELD(name, name, 0, "*1");
  FIELD(pointer, func_ptr, 8, "**");
  FIELD(initial, init_func, 16, "*");
  FIELD(absent, null_func, 24, "*");
  FIELD(group, group, 32, "4");
};

// A mutex is larger on Arm than on x86-64.
STRUCT(Client, __itt_global) { FIELD(functions, api_list_ptr, 80 + sizeof(pthread_mutex_t), "*"); };

CALL(CreateDomain, __itt_domain_create_ptr, "*(*1)");
CALL(CreateString, __itt_string_handle_create_ptr, "*(*1)");
CALL(BeginTask, __itt_task_begin_ptr, "void(*, 24, 24, *)");
CALL(BeginTask, __itt_task_begin_overlapped_ptr, "void(*, 24, 24, *)");
CALL(EndTask, __itt_task_end_ptr, "void(*)");
CALL(EndOverlappedTask, __itt_task_end_overlapped_ptr, "void(*, 24)");
CALL(AddMetadata, __itt_metadata_add_ptr, "void(*, 24, *, 4, 8, *)");

}  // namespace otel_gpu::xpu::itt
