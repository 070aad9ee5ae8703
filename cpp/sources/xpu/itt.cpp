// An ITT tool, found through INTEL_LIBITTNOTIFY64. Tasks become ranges, or oneCCL's
// collectives.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/api.h"
#include "base/imports.h"
#include "capture/ranges.h"
#include "sources/xpu/itt_abi.h"
#include "sources/xpu/oneccl.h"

namespace otel_gpu::xpu::itt {
namespace {

// These libraries mark their own inner workings, thousands of times a second.
constexpr auto kInternalDomains =
    std::to_array<std::string_view>({"tbb", "dnnl::", "OMP ", "$omp$"});

std::mutex names_mutex;

// One for each text, never freed.
template <class Object>
Object* intern(const char* text, const char* Object::* field) {
  if (text == nullptr) return nullptr;
  static auto& objects = *new std::map<std::string, Object, std::less<>>;
  const std::scoped_lock lock(names_mutex);
  auto found = objects.find(text);
  if (found != objects.end()) return &found->second;
  found = objects.try_emplace(text).first;
  found->second.*field = found->first.c_str();
  return &found->second;
}

Domain* create_domain(const char* name) {
  Domain* domain = intern(name, &Domain::name);
  if (domain != nullptr) std::atomic_ref(domain->enabled) = 1;
  return domain;
}

String* create_string(const char* text) { return intern(text, &String::text); }

// A name that outlives the library that made the domain. Null for one that we leave out.
const char* lasting_name(Domain* domain) {
  if (domain == nullptr || domain->name == nullptr) return nullptr;
  const std::atomic_ref known(domain->tool_data);
  if (known == nullptr) known = create_string(domain->name);
  const char* name = static_cast<const String*>(known.load())->text;
  const auto is_start = [&](std::string_view start) {
    return std::string_view(name).starts_with(start);
  };
  if (std::ranges::none_of(kInternalDomains, is_start)) return name;
  std::atomic_ref(domain->enabled) = 0;
  return nullptr;
}

std::string_view text_of(const String* string) {
  return string != nullptr && string->text != nullptr ? string->text : "task";
}

void begin_task(Domain* domain, Id /*task*/, Id /*parent*/, String* name) {
  const char* domain_name = lasting_name(domain);
  if (domain_name == nullptr) return;
  if (domain_name == oneccl::kDomain) return oneccl::begin(text_of(name));
  ranges::push(domain_name, text_of(name));
}

// Its end must not close the task around it.
void begin_task_of_function(Domain* domain, Id task, Id parent, void* /*function*/) {
  begin_task(domain, task, parent, nullptr);
}

void end_task(Domain* domain) {
  const char* domain_name = lasting_name(domain);
  if (domain_name == nullptr) return;
  if (domain_name == oneccl::kDomain) return oneccl::end();
  ranges::pop(domain_name);
}

void add_metadata(Domain* domain, Id /*task*/, String* key, int type, std::size_t count,
                  void* values) {
  const char* domain_name = lasting_name(domain);
  if (domain_name != nullptr && domain_name == oneccl::kDomain && type == kUnsigned64 && count == 1)
    oneccl::annotate(text_of(key), *static_cast<std::uint64_t*>(values));
}

// Overlapped tasks end by the program's id, on any thread. One that finds no place is left out.
struct OpenTask {
  std::atomic<std::uint64_t> key;
  std::atomic<RangeId> range;
};
constinit std::array<OpenTask, 1024> open_tasks{};
constexpr std::size_t kPlacesTried = 16;

std::uint64_t key_of(const char* domain, const Id& task) {
  std::uint64_t key = reinterpret_cast<std::uintptr_t>(domain);
  for (const std::uint64_t part : task.parts)
    key = std::rotl((key ^ part) * 0x9e3779b97f4a7c15U, 32);
  return std::max<std::uint64_t>(key, 1);
}

void begin_overlapped_task(Domain* domain, Id task, Id /*parent*/, String* name) {
  const char* domain_name = lasting_name(domain);
  if (domain_name == nullptr) return;
  const std::uint64_t key = key_of(domain_name, task);
  for (std::size_t i = 0; i < kPlacesTried; ++i) {
    OpenTask& open = open_tasks[(key + i) % open_tasks.size()];
    if (std::uint64_t free = 0; !open.key.compare_exchange_strong(free, key)) continue;
    open.range = ranges::start(domain_name, text_of(name));
    return;
  }
}

void end_overlapped_task(Domain* domain, Id task) {
  const std::uint64_t key = key_of(lasting_name(domain), task);
  for (std::size_t i = 0; i < kPlacesTried; ++i) {
    OpenTask& open = open_tasks[(key + i) % open_tasks.size()];
    if (open.key != key) continue;
    ranges::end(open.range.exchange(0));
    open.key = 0;
    return;
  }
}

void install_hooks(const Client& client) {
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { names_mutex.lock(); }, [] { names_mutex.unlock(); }, [] { names_mutex.unlock(); });
  const Replacements ours{
      {"__itt_domain_create", with_signature<CreateDomain>(create_domain)},
      {"__itt_string_handle_create", with_signature<CreateString>(create_string)},
      {"__itt_task_begin", with_signature<BeginTask>(begin_task)},
      {"__itt_task_begin_fn", with_signature(begin_task_of_function)},
      {"__itt_task_end", with_signature<EndTask>(end_task)},
      {"__itt_task_begin_overlapped", with_signature<BeginTask>(begin_overlapped_task)},
      {"__itt_task_end_overlapped", with_signature<EndOverlappedTask>(end_overlapped_task)},
      {"__itt_metadata_add", with_signature<AddMetadata>(add_metadata)},
  };
  for (const Function* function = client.functions; function->name != nullptr; ++function) {
    const auto found = ours.find(function->name);
    *function->pointer = found != ours.end() ? found->second : function->absent;
  }
}

}  // namespace
}  // namespace otel_gpu::xpu::itt

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" OTEL_GPU_API void __itt_api_init(otel_gpu::xpu::itt::Client* client, int /*groups*/) {
  otel_gpu::xpu::itt::install_hooks(*client);
}
