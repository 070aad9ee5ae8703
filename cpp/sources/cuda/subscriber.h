#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/quick_clock.h"
#include "base/ring.h"
#include "capture/tracer.h"
#include "sources/cuda/accepted_launches.h"
#include "sources/cuda/calls.h"
#include "sources/cuda/device_launches.h"
#include "sources/cuda/graph_turns.h"
#include "sources/cuda/local_memory.h"
#include "sources/cuda/stale_copy.h"
#include "sources/cuda/subscription.h"

namespace otel_gpu::cuda {

// Notes the program's calls to CUDA, on the threads that make them.
class Subscriber {
 public:
  Subscriber(const Driver& driver, const Cupti& cupti, Tracer& tracer);

  // One thread at a time.
  void set_capturing(bool capturing);
  // So that a collective that is captured into a graph is known again when it is replayed.
  void watch_graph_nodes();
  // While another profiler has the records, launches are counted as lost.
  void set_away(bool away) noexcept { away_ = away; }
  // Before our records are switched off, and after they are switched on.
  void set_recording(bool recording) noexcept { accepted_.set_recording(recording); }
  Subscription& subscription() { return subscription_; }
  StaleCopy& stale_copy() { return stale_copy_; }
  [[nodiscard]] const AcceptedLaunches& accepted() const { return accepted_; }

  // Of all modules so far.
  [[nodiscard]] DeviceLaunches device_launches() const {
    return {.kernels = launches_kernels_, .graphs = launches_graphs_};
  }
  // The error after which CUPTI shut itself down, or success.
  [[nodiscard]] CUptiResult fatal_error() const { return fatal_error_; }

  template <class Visit>
  void drain(Visit visit) {
    clock_.calibrate();
    launches_.drain([&](LaunchNote note) {
      note.launch.time = clock_.to_time(note.launch.time);
      note.accepted = accepted_.contains(note.correlation);
      visit(note);
    });
    host_calls_.drain(visit);
    if (ApiCalls* calls = api_calls_.load()) calls->drain(visit);
  }

 private:
  using ApiCalls = Ring<HostCall, 1 << 18>;  // PyTorch makes seven calls for each kernel.

  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  void on_driver_call(Call call, const CUpti_CallbackData& data) noexcept;
  void on_graph_call(const CUpti_CallbackData& data) noexcept;
  void on_launch(Call call, const CUpti_CallbackData& data) noexcept;
  void on_paused_launch(Call call, const CUpti_CallbackData& data) noexcept;
  void on_host_call(Call call, const CUpti_CallbackData& data) noexcept;
  void on_api_call(bool in_runtime, const CUpti_CallbackData& data) noexcept;
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) noexcept;
  void on_module(const CUpti_ModuleResourceData& module) noexcept;
  void on_graph_node(CUpti_CallbackId id, const CUpti_GraphData& graph) noexcept;
  void push(const HostCall& call) noexcept;

  const Cupti& cupti_;
  Tracer& tracer_;
  const bool copies_recorded_in_pause_;
  std::atomic<bool> capturing_{false};
  std::atomic<bool> timing_api_{false};
  std::atomic<bool> away_{false};
  std::atomic<bool> launches_kernels_{false};
  std::atomic<bool> launches_graphs_{false};
  std::atomic<CUptiResult> fatal_error_{CUPTI_SUCCESS};
  std::atomic<std::uint32_t> graphs_prepared_{0};
  QuickClock clock_;
  Ring<LaunchNote, 1 << 16> launches_;
  std::array<Call, Subscription::kIds> calls_{};
  LocalMemory local_memory_;
  AcceptedLaunches accepted_;
  StaleCopy stale_copy_;
  GraphTurns graph_turns_;
  Ring<HostCall, 1 << 14> host_calls_;
  std::atomic<ApiCalls*> api_calls_{nullptr};  // Made when first asked for, and never freed.
  std::vector<CUpti_CallbackId> switched_calls_;
  Subscription subscription_;
};

}  // namespace otel_gpu::cuda
