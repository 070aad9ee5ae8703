#include "sources/cuda/subscriber.h"

#include <optional>

#include "model/options.h"
#include "sources/cuda/counters/pc_sampler.h"
#include "sources/cuda/launch_stream.h"
#include "sources/nccl/kernels.h"

namespace otel_gpu::cuda {
namespace {

// When a thread's call began. Not in CUPTI's correlationData, which another profiler may be using.
struct Entry {
  std::uint32_t correlation = 0;
  Nanos time = 0;

  // The whole call, at its exit.
  std::optional<HostCall> follow(const CUpti_CallbackData& data) {
    if (data.callbackSite == CUPTI_API_ENTER) {
      *this = {.correlation = data.correlationId, .time = now()};
    } else if (time != 0 && correlation == data.correlationId) {
      return HostCall{.launch = note_launch(Purpose::other, time), .end = now()};
    }
    return std::nullopt;
  }
};

// The other calls are watched only while we capture.
bool is_always_watched(Call call, const Cupti& cupti) {
  // There, these are recorded in a pause too.
  if (call == Call::copy || call == Call::fill) return mishandles_copies(cupti);
  return concerns_memory(call) || uploads_graph(call) || call == Call::create_condition;
}

// A new graph may take an old one's handle, and an old one may have every node disabled. So after
// either, all graphs get other numbers.
std::uint32_t graph_of(const void* parameters, std::uint32_t graphs_prepared) {
  const auto* graph = static_cast<const cuGraphLaunch_params*>(parameters)->hGraph;
  return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(graph) >> 3U) +
         graphs_prepared * 0x9E3779B9U;
}

}  // namespace

Subscriber::Subscriber(const Driver& driver, const Cupti& cupti, Tracer& tracer)
    : cupti_(cupti),
      tracer_(tracer),
      copies_recorded_in_pause_(mishandles_copies(cupti)),
      launches_(tracer.wakeup()),
      local_memory_(driver, cupti),
      stale_copy_(driver, cupti),
      host_calls_(tracer.wakeup()),
      subscription_(
          cupti,
          [](void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
            static_cast<Subscriber*>(self)->on_callback(domain, id, data);
          },
          this) {
  calls_.fill(Call::other);
  for (CUpti_CallbackId id = 1; id < calls_.size(); ++id) {
    const char* name = nullptr;
    if (cupti_.get_callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
        name != nullptr) {
      calls_[id] = classify(name);
    }
    if (is_always_watched(calls_[id], cupti_)) {
      subscription_.want(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
    } else if (calls_[id] != Call::other) {
      switched_calls_.push_back(id);
      subscription_.allow_disabling(id);
    }
  }
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
        CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED}) {
    subscription_.want(CUPTI_CB_DOMAIN_RESOURCE, id, true);
  }
  for (CUpti_CallbackId id = 1; id < CUPTI_CBID_RESOURCE_SIZE; ++id) {
    if (stalls_want(id)) subscription_.want(CUPTI_CB_DOMAIN_RESOURCE, id, true);
  }
  subscription_.want(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, true);
}

void Subscriber::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void* data) noexcept {
  if (domain != CUPTI_CB_DOMAIN_STATE && StaleCopy::making_own_call()) return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    const auto& api = *static_cast<const CUpti_CallbackData*>(data);
    const bool in_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    if (!in_runtime && id < calls_.size()) on_driver_call(calls_[id], api);
    if (timing_api_.load(std::memory_order_acquire)) on_api_call(in_runtime, api);
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    const CUptiResult error = static_cast<const CUpti_StateData*>(data)->notification.result;
    fatal_error_ = error != CUPTI_SUCCESS ? error : CUPTI_ERROR_UNKNOWN;
  }
  subscription_.pass_on(domain, id, data);
}

void Subscriber::on_driver_call(Call call, const CUpti_CallbackData& data) noexcept {
  if (uploads_graph(call)) on_graph_call(data);
  if (launches(call)) {
    if (data.callbackSite == CUPTI_API_ENTER) {
      on_launch(call, data);
    } else if (*static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS) {
      accepted_.call_succeeded(data.correlationId);
    }
  } else if (is_timed_on_host(call)) {
    on_host_call(call, data);
  } else if (call == Call::create_condition) {
    graph_turns_.condition_created();
  } else if (call == Call::prepare_graph) {
    ++graphs_prepared_;
  }
}

void Subscriber::on_graph_call(const CUpti_CallbackData& data) noexcept {
  if (data.callbackSite != CUPTI_API_ENTER) return GraphTurns::leave();
  if (graph_turns_.needed() && data.context != nullptr) {
    std::uint32_t device = 0;
    cupti_.get_device_id(data.context, &device);
    graph_turns_.enter(device);
  }
  stale_copy_.before_graph(data.context);
}

void Subscriber::on_launch(Call call, const CUpti_CallbackData& data) noexcept {
  accepted_.call_started();
  if (call == Call::copy && !away_.load(std::memory_order_relaxed)) StaleCopy::before_copy();
  if (!capturing_.load(std::memory_order_relaxed)) return on_paused_launch(call, data);
  nccl::Kernels::launching(data.correlationId, launch_stream(call, data.functionParams));
  if (away_.load(std::memory_order_relaxed)) return tracer_.losses().add(Loss::other_profiler);
  const Purpose purpose =
      call == Call::copy || call == Call::fill ? Purpose::other : Purpose::compute;
  LaunchNote note{.launch = note_launch(purpose, clock_.read()),
                  .correlation = data.correlationId,
                  .call = call};
  if (launches_one_kernel(call)) {
    note.local_words = local_memory_.of(
        call == Call::kernel ? static_cast<const cuLaunchKernel_params*>(data.functionParams)->f
                             : static_cast<const cuLaunchKernelEx_params*>(data.functionParams)->f,
        data.context);
  } else if (call == Call::graph) {
    note.launch.extra = graph_of(data.functionParams, graphs_prepared_);
  }
  if (!launches_.push(note)) tracer_.losses().add(Loss::parent_lost);
}

// A record with no note counts, as its note may have been lost. So one from a pause needs a note.
void Subscriber::on_paused_launch(Call call, const CUpti_CallbackData& data) noexcept {
  constexpr std::size_t kRoomForCapture = 1 << 15;
  if (!copies_recorded_in_pause_ || call < Call::graph || !tracer_.started()) return;
  const LaunchNote note{.launch = {.parent = {}, .time = clock_.read()},
                        .correlation = data.correlationId,
                        .call = call,
                        .paused = true};
  static_cast<void>(launches_.push(note, kRoomForCapture));
}

void Subscriber::on_host_call(Call kind, const CUpti_CallbackData& data) noexcept {
  thread_local Entry entry;
  std::optional<HostCall> call = entry.follow(data);
  if (!call) return;
  call->call = kind;
  call->captured = capturing_ && !away_;
  call->context = data.context;
  const bool has_device =
      data.context != nullptr && cupti_.get_device_id(data.context, &call->device) == CUPTI_SUCCESS;
  if (concerns_memory(kind)) {
    if (*static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS &&
        (has_device || kind >= Call::free) && read_memory_parameters(data.functionParams, *call))
      push(*call);
  } else if (call->captured) {
    if (has_device) push(*call);
  } else if (capturing_ && kind != Call::load_module) {
    tracer_.losses().add(Loss::other_profiler);
  }
}

void Subscriber::on_api_call(bool in_runtime, const CUpti_CallbackData& data) noexcept {
  thread_local Entry runtime;
  thread_local Entry driver;
  if (!in_runtime && data.correlationId == runtime.correlation) return;  // The runtime's own.
  if (std::optional<HostCall> call = (in_runtime ? runtime : driver).follow(data)) {
    call->api_name = data.functionName;
    if (!api_calls_.load()->push(*call)) tracer_.losses().add(Loss::buffer_full);
  }
}

void Subscriber::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) noexcept {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) tracer_.wakeup().signal();
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING && data.context != nullptr) {
    push({.context = data.context, .call = Call::destroy_context});
    stale_copy_.context_destroyed(data.context);
  }
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) local_memory_.forget();
  if (stalls_want(id)) note_for_stalls(cupti_, id, data);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
    on_module(*static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor));
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
    on_graph_node(id, *static_cast<const CUpti_GraphData*>(data.resourceDescriptor));
}

void Subscriber::on_module(const CUpti_ModuleResourceData& module) noexcept {
  if (module.pCubin == nullptr) return;
  const DeviceLaunches found = device_launches_in({module.pCubin, module.cubinSize});
  if (found.kernels) launches_kernels_ = true;
  if (found.graphs) launches_graphs_ = true;
}

void Subscriber::on_graph_node(CUpti_CallbackId id, const CUpti_GraphData& graph) noexcept {
  const bool created = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
  if (created) AcceptedLaunches::captured_into_graph();
  nccl::Kernels* nccl = nccl::Kernels::instance();
  std::uint64_t node = 0;
  std::uint64_t original = 0;
  if (nccl == nullptr || cupti_.get_node_id(graph.node, &node) != CUPTI_SUCCESS) return;
  if (created) {
    nccl::Kernels::captured_as(node);
  } else if (cupti_.get_node_id(graph.originalNode, &original) == CUPTI_SUCCESS) {
    nccl->node_cloned(original, node);
  }
}

void Subscriber::push(const HostCall& call) noexcept {
  // Calls on memory keep some room, as a lost one would leave the bytes in use wrong for good.
  constexpr std::size_t kRoomForMemory = 2048;
  if (tracer_.started() && !host_calls_.push(call, concerns_memory(call.call) ? 0 : kRoomForMemory))
    tracer_.losses().add(Loss::buffer_full);
}

void Subscriber::set_capturing(bool capturing) {
  if (capturing_.exchange(capturing) == capturing || fatal_error_ != CUPTI_SUCCESS) return;
  for (const CUpti_CallbackId id : switched_calls_)
    subscription_.want(CUPTI_CB_DOMAIN_DRIVER_API, id, capturing);

  const bool timing = capturing && options().host_calls;
  if (timing && api_calls_ == nullptr) api_calls_ = new ApiCalls(tracer_.wakeup());
  if (timing_api_.exchange(timing) == timing) return;
  for (CUpti_CallbackId id = 1; id < calls_.size(); ++id) {
    subscription_.want(CUPTI_CB_DOMAIN_RUNTIME_API, id, timing);
    if (calls_[id] == Call::other) subscription_.want(CUPTI_CB_DOMAIN_DRIVER_API, id, timing);
  }
}

void Subscriber::watch_graph_nodes() {
  subscription_.want(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, true);
}

}  // namespace otel_gpu::cuda
