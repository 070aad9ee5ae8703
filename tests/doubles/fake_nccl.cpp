// Drives a profiler plugin as NCCL 2.27 (version 4) and 2.28 to 2.30 (version 5) do, and launches
// its kernels through the fake CUPTI.

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "fake_cupti.h"
#include "sources/nccl/abi.h"

using namespace otel_gpu::nccl;

// Mirrored in tests/support/fake_nccl.py.
struct FakeCall {
  const char* function;
  std::size_t count;
  const char* data_type;
  std::uint64_t sequence;
  std::uint32_t stream;
  bool captured;
};

struct FakeCommunicator;

// One kernel of a group. A captured one leaves no record.
struct FakePlan {
  FakeCommunicator* communicator;
  const FakeOperation* kernel;
  bool announced;
};

struct FakeCommunicator {
  void* library = nullptr;
  PluginV4* v4 = nullptr;
  PluginV5* v5 = nullptr;
  void* context = nullptr;
  int mask = 0;
  bool blocking = true;
  void* last_group = nullptr;
  std::vector<FakeCall> calls;  // Of the open group.

  template <class Event>
  void* start(Event event) {
    void* handle = nullptr;
    if ((event.type & static_cast<unsigned>(mask)) == 0) return handle;
    // On the heap, so that a sanitizer sees a plugin that keeps the pointer.
    const auto copy = std::make_unique<Event>(event);
    if constexpr (std::is_same_v<Event, EventV4>)
      v4->start_event(context, &handle, copy.get());
    else
      v5->start_event(context, &handle, copy.get());
    return handle;
  }

  void stop(void* handle) const {
    if (handle != nullptr) (v4 != nullptr ? v4->stop_event : v5->stop_event)(handle);
  }
};

namespace {

bool is_message(const FakeCall& call) {
  return std::string_view(call.function) == "Send" || std::string_view(call.function) == "Recv";
}

EventV5 event_v5(void* group, const FakeCall& call) {
  EventV5 event{};
  event.parent = group;
  event.type = is_message(call) ? kP2pApi : kCollApi;
  void* stream = fake::stream_handle(call.stream);
  if (is_message(call))
    event.point_to_point = {call.function, call.count, call.data_type, stream};
  else
    event.collective = {call.function, call.count, call.data_type, 0, stream};
  return event;
}

EventV4 event_v4(void* group, const FakeCall& call) {
  EventV4 event{};
  event.parent = group;
  event.type = is_message(call) ? kP2p : kColl;
  if (is_message(call))
    event.point_to_point = {call.function, nullptr, call.data_type, call.count};
  else
    event.collective = {call.sequence, call.function, nullptr, nullptr, call.count, 0,
                        call.data_type};
  return event;
}

// A thread's open groups. `reported_depth` is the count that NCCL keeps for the plugin, which
// misses each ncclGroupStart() after the first call.
struct OpenGroups {
  int depth = 0;
  int reported_depth = 0;
  bool captured = false;
  void* event = nullptr;
  FakeCommunicator* reporter = nullptr;
  std::vector<FakeCommunicator*> communicators;
};
thread_local OpenGroups groups;

void launch(std::span<const FakePlan> plans, void* group, bool captured) {
  const std::scoped_lock lock(fake::state().library_call);
  for (const auto& [self, kernel, announced] : plans) {
    void* event = nullptr;
    if (self->v5 != nullptr && announced)
      event = self->start(EventV5{.type = kKernelLaunch, .parent = group, .rank = 0, .group = {}});
    fake_launch(kernel, captured ? 0 : 1);
    self->stop(event);
    if (self->v4 == nullptr) continue;
    self->last_group =
        self->start(EventV4{.type = kGroup, .parent = nullptr, .rank = 0, .collective = {}});
    for (const FakeCall& call : std::exchange(self->calls, {}))
      self->stop(self->start(event_v4(self->last_group, call)));
    self->stop(self->last_group);
  }
}

}  // namespace

extern "C" {

FakeCommunicator* fake_nccl_init(int version, std::uint64_t hash, int rank, int ranks,
                                 bool blocking) {
  auto* self = new FakeCommunicator;
  self->blocking = blocking;
  const char* path = std::getenv("NCCL_PROFILER_PLUGIN");
  self->library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (self->library == nullptr) return self;
  if (version == 4) {
    self->v4 = static_cast<PluginV4*>(dlsym(self->library, "ncclProfiler_v4"));
    self->v4->init(&self->context, &self->mask, nullptr, hash, 1, ranks, rank, nullptr);
  } else {
    self->v5 = static_cast<PluginV5*>(dlsym(self->library, "ncclProfiler_v5"));
    self->v5->init(&self->context, hash, &self->mask, nullptr, 1, ranks, rank, nullptr);
  }
  return self;
}

void fake_nccl_group_start() { ++groups.depth; }

// The plans are launched if this is the outermost group.
void fake_nccl_group_end(const FakePlan* first, std::size_t count) {
  if (groups.reported_depth > 0) --groups.reported_depth;
  const bool reports_end = groups.reported_depth == 0 && groups.event != nullptr;
  if (reports_end) groups.reporter->v5->record_state(groups.event, kGroupEnding, nullptr);
  if (--groups.depth == 0) {
    const auto launch_all =
        std::bind_front(launch, std::span(first, count), groups.event, groups.captured);
    if (groups.communicators.back()->blocking)
      launch_all();
    else
      std::thread(launch_all).join();
    for (FakeCommunicator* communicator : groups.communicators) communicator->calls.clear();
    groups.communicators.clear();
  }
  if (reports_end) groups.reporter->stop(std::exchange(groups.event, nullptr));
}

// Each call is in an implicit group of its own.
void fake_nccl_call(FakeCommunicator* self, const FakeCall* call, const FakePlan* plans,
                    std::size_t count) {
  if (groups.reported_depth > 0) ++groups.reported_depth;
  fake_nccl_group_start();
  groups.captured = call->captured;
  groups.communicators.push_back(self);
  if (self->v4 != nullptr) {
    FakeCall& kept = self->calls.emplace_back(*call);
    kept.function = fake_intern(call->function);
    kept.data_type = fake_intern(call->data_type);
  }
  if (self->v5 != nullptr) {
    if (groups.reported_depth == 0) {
      groups.reported_depth = groups.depth;
      groups.reporter = self;
      groups.event = self->last_group =
          self->start(EventV5{.type = kGroupApi,
                              .parent = nullptr,
                              .rank = 0,
                              .group = {call->captured, groups.depth}});
    }
    self->stop(self->start(event_v5(groups.event, *call)));
  }
  fake_nccl_group_end(plans, count);
}

// A child that arrives after its parent has stopped, as a proxy thread's do.
void fake_nccl_late_child(FakeCommunicator* self) {
  const FakeCall call{"AllReduce", 999, "ncclInt8", 0, 0, false};
  self->stop(self->v4 != nullptr ? self->start(event_v4(self->last_group, call))
                                 : self->start(event_v5(self->last_group, call)));
  self->stop(self->last_group);
}

void fake_nccl_destroy(FakeCommunicator* self) {
  if (self->library != nullptr) {
    (self->v4 != nullptr ? self->v4->finalize : self->v5->finalize)(self->context);
    self->stop(self->last_group);
    dlclose(self->library);
  }
  delete self;
}

}  // extern "C"
