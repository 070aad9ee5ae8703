#include "sources/rocm/sdk.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/imports.h"
#include "base/problems.h"

namespace otel_gpu::rocm {
namespace {

template <class Record>
void deliver(Record record, std::uint64_t* kept, void* handler) {
  reinterpret_cast<Handler>(handler)({record.operation, record.phase, record.payload, *kept});
}

void require_known(std::uint32_t version) {
  const std::string found = "rocprofiler-sdk " + std::to_string(version / 10'000) + "." +
                            std::to_string(version / 100 % 100);
  if (version < sdk_version(0, 6, 0))
    throw SetupError(found + " is too old", "it needs ROCm 6.4 or later");
  // Layouts may change with a major release.
  if (version >= sdk_version(2, 0, 0))
    throw SetupError(found + " is newer than otel-gpu knows", "upgrade otel-gpu");
}

}  // namespace

Sdk::Sdk(const void* caller, std::uint32_t version) : Functions{}, version_(version) {
  require_known(version);
  const OpenLibrary library = open_loaded(file_of(caller));
  if (!library) throw std::runtime_error("rocprofiler-sdk's library cannot be found");
#define BIND(name) require_function(library.get(), "rocprofiler_" #name, name)
  BIND(create_context);
  BIND(start_context);
  BIND(stop_context);
  BIND(get_timestamp);
  BIND(get_status_string);
  BIND(query_available_agents);
  BIND(iterate_callback_tracing_kind_operations);
  BIND(query_callback_tracing_kind_operation_name);
  BIND(configure_callback_tracing_service);
  BIND(create_buffer);
  BIND(configure_buffer_tracing_service);
  BIND(flush_buffer);
#undef BIND
}

void Sdk::check(Status status) const {
  if (status == kSuccess) return;
  const char* text = get_status_string(status);
  throw std::runtime_error("rocprofiler-sdk says: " +
                           (text != nullptr ? text : "error " + std::to_string(status)));
}

Handle Sdk::new_context() const {
  Handle context = 0;
  check(create_context(&context));
  return context;
}

std::vector<std::string_view> Sdk::names(Domain domain) const {
  Operation count = 0;
  const auto include = [](Domain, Operation operation, void* data) {
    Operation& count = *static_cast<Operation*>(data);
    count = std::max(count, operation + 1);
    return 0;
  };
  check(iterate_callback_tracing_kind_operations(domain, include, &count));
  std::vector<std::string_view> names;
  for (Operation operation = 0; operation < count; ++operation) {
    const char* name = nullptr;
    query_callback_tracing_kind_operation_name(domain, operation, &name, nullptr);
    names.emplace_back(name != nullptr ? name : "");
  }
  return names;
}

void Sdk::subscribe(Handle context, Domain domain, std::span<const Operation> operations,
                    Handler handler) const {
  void* callback = version_ < sdk_version(1, 0, 0)
                       ? reinterpret_cast<void*>(deliver<CallbackRecord0>)
                       : reinterpret_cast<void*>(deliver<CallbackRecord1>);
  check(configure_callback_tracing_service(context, domain, operations.data(), operations.size(),
                                           callback, reinterpret_cast<void*>(handler)));
}

}  // namespace otel_gpu::rocm
