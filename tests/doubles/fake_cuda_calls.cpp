// The fake_* functions of the fake CUPTI, which stand for a program's CUDA calls, and the records
// that they leave. An operation that ends in the future is still running.

#include <chrono>
#include <cstring>
#include <string>
#include <thread>
#include <unordered_set>

#include "fake_cupti.h"

namespace fake {
namespace {

void notify_node(CUpti_CallbackId id, std::uint64_t node, std::uint64_t original) {
  CUpti_GraphData graph{};
  graph.node = reinterpret_cast<CUgraphNode>(&node);
  graph.originalNode = reinterpret_cast<CUgraphNode>(&original);
  CUpti_ResourceData resource{};
  resource.resourceDescriptor = &graph;
  notify(CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

void deliver(bool forced) {
  const auto complete = state().complete;
  if (complete == nullptr) return;
  std::erase_if(state().buffers, [&](const Buffer& buffer) {
    if (!forced && !buffer.running.empty()) return false;
    complete(nullptr, 0, buffer.bytes, buffer.size, buffer.filled);
    return true;
  });
}

Buffer* buffer_with_room(std::size_t bytes) {
  std::vector<Buffer>& buffers = state().buffers;
  if (buffers.empty() || buffers.back().flushed ||
      buffers.back().filled + bytes > buffers.back().size) {
    deliver(false);
    Buffer buffer;
    std::size_t max_records = 0;
    state().request(&buffer.bytes, &buffer.size, &max_records);
    if (buffer.bytes == nullptr) return nullptr;
    if (!state().buffers_come_zeroed) std::memset(buffer.bytes, 0, buffer.size);
    buffers.push_back(buffer);
  }
  return &buffers.back();
}

std::uint64_t on_clock(std::uint64_t time) {
  return time == 0 ? 0 : time + static_cast<std::uint64_t>(state().clock_offset);
}

// Short operations are taken as finished, and ends over an hour away as nonsense to hand over.
bool is_running(const FakeOperation& operation) {
  if (operation.end <= operation.start + 1'000'000) return false;
  const std::uint64_t time = wall_now();
  return operation.end > time && operation.end < time + 3'600'000'000'000;
}

template <class Record, class Fill>
void append(const FakeOperation& operation, std::uint32_t correlation, Fill fill) {
  Buffer* buffer = buffer_with_room(sizeof(Record));
  if (buffer == nullptr) {
    ++state().dropped;
    return;
  }
  std::uint8_t* bytes = buffer->bytes + buffer->filled;
  buffer->filled += sizeof(Record);
  Record& record = *reinterpret_cast<Record*>(bytes);
  std::uint32_t kind = operation.kind;
  record.start = on_clock(operation.start);
  if (is_running(operation)) {
    kind |= kUnfinished;
    buffer->running.push_back(
        {reinterpret_cast<CUpti_Activity*>(bytes), bytes + offsetof(Record, end), operation.end});
  } else {
    record.end = on_clock(operation.end);
  }
  std::memcpy(bytes, &kind, sizeof kind);
  if constexpr (requires { record.graphId; }) {
    record.deviceId = operation.device;
    record.streamId = operation.stream;
    record.graphId = operation.graph;
    record.correlationId = correlation;
  }
  fill(record);
}

CUpti_CallbackId call_for(const FakeOperation& operation) {
  if (operation.graph != 0) return CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch;
  if (operation.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    return CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
  return operation.kind == CUPTI_ACTIVITY_KIND_MEMSET ? CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async
                                                      : CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync;
}

}  // namespace

void record(const FakeOperation& operation, std::uint32_t correlation) {
  const auto copy_kind = static_cast<std::uint8_t>(operation.copy_kind);
  if (!state().kinds[operation.kind] || state().silent) return;
  note_recorded(operation);
  switch (operation.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return append<CUpti_ActivityKernel10>(operation, correlation, [&](auto& kernel) {
        kernel.name = operation.name;
        kernel.graphNodeId = operation.node;
        kernel.gridX = operation.blocks != 0 ? static_cast<int>(operation.blocks) : 8;
        kernel.blockX = operation.threads != 0 ? static_cast<int>(operation.threads) : 256;
        kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
        kernel.registersPerThread = 64;
        kernel.staticSharedMemory = kernel.dynamicSharedMemory = 512;
      });
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return append<CUpti_ActivityMemcpy6>(operation, correlation, [&](auto& copy) {
        copy.bytes = operation.bytes;
        copy.copyKind = copy_kind;
        copy.srcKind = copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD && operation.pinned == 0
                           ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                           : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
      });
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return append<CUpti_ActivityMemcpyPtoP4>(operation, correlation, [&](auto& copy) {
        copy.bytes = operation.bytes;
        copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
      });
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return append<CUpti_ActivityMemset4>(operation, correlation, [&](auto& fill) {
        fill.bytes = operation.bytes;
        fill.value = operation.copy_kind;
      });
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return append<CUpti_ActivityOverhead3>(operation, correlation, [&](auto& overhead) {
        overhead.overheadKind = CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING;
        overhead.correlationId = correlation;
      });
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return append<CUpti_ActivityGraphTrace2>(operation, correlation, [](auto&) {});
    default:
      return append<CUpti_ActivityUnifiedMemoryCounter3>(
          operation, correlation, [&](auto& counter) {
            counter.counterKind =
                static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(operation.copy_kind);
            counter.value = operation.bytes;
            counter.flags = operation.stream;
            // The other side is the host, whose id means nothing.
            const bool to_device = counter.counterKind ==
                                   CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
            counter.srcId = to_device ? ~0U : operation.device;
            counter.dstId = to_device ? operation.device : ~0U;
          });
  }
}

std::uint64_t wall_now() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

std::size_t size_of(std::uint32_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return sizeof(CUpti_ActivityKernel10);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return sizeof(CUpti_ActivityGraphTrace2);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return sizeof(CUpti_ActivityOverhead3);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return sizeof(CUpti_ActivityUnifiedMemoryCounter3);
    default:
      return 0;
  }
}

void flush(bool forced) {
  const std::uint64_t time = wall_now();
  ++state().flushes;
  for (Buffer& buffer : state().buffers) {
    buffer.flushed = true;
    std::erase_if(buffer.running, [&](const Running& running) {
      if (running.end > time) return false;
      const std::uint64_t end = on_clock(running.end);
      std::uint32_t kind = 0;
      std::memcpy(running.end_field, &end, sizeof end);
      std::memcpy(&kind, running.record, sizeof kind);
      running.record->kind = static_cast<CUpti_ActivityKind>(kind & ~kUnfinished);
      return true;
    });
  }
  deliver(forced);
}

}  // namespace fake

using namespace fake;

extern "C" {

const char* fake_intern(const char* name) {
  static auto* names = new std::unordered_set<std::string>;
  const std::scoped_lock lock(state().mutex);
  return names->emplace(name).first->c_str();
}

void fake_launch(const FakeOperation* operations, std::size_t count) {
  cuLaunchKernel_params parameters{};
  parameters.f = reinterpret_cast<CUfunction>(const_cast<char*>(operations[0].name));
  parameters.hStream = stream_handle(operations[0].stream);
  const cuGraphLaunch_params replay{
      reinterpret_cast<CUgraphExec>(stream_handle(std::uintptr_t{operations[0].graph} * 8)),
      parameters.hStream};
  const bool is_graph = operations[0].graph != 0;
  api_call(CUPTI_CB_DOMAIN_DRIVER_API, call_for(operations[0]),
           [&](std::uint32_t correlation) {
             if (count == 0)
               return notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, operations[0].node, 0);
             if (is_graph) check_graph_launch();
             const std::scoped_lock lock(state().mutex);
             if (is_graph && state().kinds[CUPTI_ACTIVITY_KIND_GRAPH_TRACE]) {
               FakeOperation whole = operations[0];
               whole.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
               whole.end = operations[count - 1].end;
               return record(whole, correlation);
             }
             for (std::size_t i = 0; i < count; ++i) record(operations[i], correlation);
           },
           {.parameters = is_graph ? static_cast<const void*>(&replay) : &parameters});
}

// `times` launches that cycle through the operations, each 1 ns long and starting after the last.
void fake_launch_many(const FakeOperation* operations, std::size_t count, std::size_t times) {
  std::uint64_t time = wall_now();
  for (std::size_t i = 0; i < times; ++i, time += 2) {
    FakeOperation operation = operations[i % count];
    operation.start = time;
    operation.end = time + 1;
    fake_launch(&operation, 1);
  }
}

// `times` unified-memory records, `period` apart.
void fake_page(const FakeOperation* first, std::size_t times, std::uint64_t period) {
  FakeOperation operation = *first;
  for (std::size_t i = 0; i < times; ++i, operation.start += period, operation.end += period) {
    const std::scoped_lock lock(state().mutex);
    record(operation, 0);
  }
}

// The record of work that ran while its kind was still on, and that names no launch.
void fake_write_late(const FakeOperation* operation) {
  const std::scoped_lock lock(state().mutex);
  const bool is_on = state().kinds[operation->kind];
  state().kinds[operation->kind] = true;
  record(*operation, 0);
  state().kinds[operation->kind] = is_on;
}

void fake_instantiate(std::uint64_t captured_node, std::uint64_t node) {
  notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node, captured_node);
}

void fake_synchronize(std::uint64_t nanoseconds) {
  api_call(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
           [&](std::uint32_t correlation) {
             api_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize,
                      [&](std::uint32_t) {
                        std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
                      },
                      {.correlation = correlation});
           },
           {.name = "cudaStreamSynchronize"});
}

void fake_set_correlation(std::uint32_t next) { state().correlation = next; }

// As a step of the wall clock looks to CUPTI, unless it was given another clock.
void fake_step_clock(std::int64_t nanoseconds) {
  if (state().clock == nullptr) state().clock_offset += nanoseconds;
}

// Holds whoever flushes, and returns once someone is held.
void fake_stall_flushes(bool stalled) {
  state().stalled = stalled;
  while (stalled && state().flushes_waiting == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// As a CUPTI that is too old for the GPU, or has stopped recording.
void fake_set_silent(bool silent) {
  const std::scoped_lock lock(state().mutex);
  state().silent = silent;
}

void fake_refused_launch() {
  const cuLaunchKernel_params parameters{};
  api_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, [](std::uint32_t) {},
           {.parameters = &parameters, .result = CUDA_ERROR_INVALID_VALUE});
}

void fake_fatal_error() {
  CUpti_StateData data{};
  data.notification.result = CUPTI_ERROR_NOT_COMPATIBLE;
  notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  const std::scoped_lock lock(state().mutex);
  state().callback = nullptr;
  state().kinds = {};
}

bool fake_is_recording(std::uint32_t kind) {
  const std::scoped_lock lock(state().mutex);
  return state().kinds[kind];
}

}  // extern "C"
