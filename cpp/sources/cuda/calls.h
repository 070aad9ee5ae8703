#pragma once

#include <cstdint>
#include <string_view>

#include "model/parent.h"

namespace otel_gpu::cuda {

// What a driver call means to us. Launches come first, and calls on memory last.
enum class Call : std::uint8_t {
  kernel,
  kernel_ex,
  kernels,
  graph,
  copy,
  fill,
  other,
  prepare_graph,  // Instantiating or uploading one, or switching its nodes on or off.
  create_condition,
  sync_device,
  sync_stream,
  sync_event,
  load_module,
  allocate,
  allocate_pitched,
  allocate_from_pool,
  free,
  create,  // This and the next four are CUDA's virtual memory management.
  retain,
  release,
  map,
  unmap,
  destroy_context,
};

inline bool launches_one_kernel(Call call) { return call < Call::kernels; }
inline bool launches(Call call) { return call < Call::other; }
inline bool uploads_graph(Call call) { return call == Call::graph || call == Call::prepare_graph; }
inline bool is_timed_on_host(Call call) { return call >= Call::sync_device; }
inline bool concerns_memory(Call call) { return call >= Call::allocate; }

// By name, so that the variants of a later CUPTI than we were built with are hooked too. The
// runtime API goes through these driver calls, and shares their correlation ids.
Call classify(std::string_view name);

// A kernel's local memory for each thread, in four-byte words.
using LocalWords = std::uint16_t;
inline constexpr LocalWords kUnknownWords = 0xFFFF;

// What a launch leaves for the tracer thread. In the ring, its time is still the quick clock's
// reading.
struct LaunchNote {
  Launch launch;
  std::uint32_t correlation = 0;
  LocalWords local_words = kUnknownWords;
  Call call = Call::kernel;
  bool accepted : 1 = false;  // The tracer thread has found it in AcceptedLaunches.
  bool paused : 1 = false;    // It only tells that the launch's records are to be left out.

  // Stands for the executable graph that a replay names.
  [[nodiscard]] std::uint32_t graph() const { return launch.extra; }
};

// What any other call leaves, once it has returned.
struct HostCall {
  Launch launch{};
  Nanos end = 0;
  const char* api_name = nullptr;  // Static. Only where host calls are asked for.
  const void* context = nullptr;
  std::uint64_t address = 0;
  std::uint64_t handle = 0;
  std::uint64_t bytes = 0;
  std::uint32_t device = 0;
  Call call = Call::other;
  bool captured = true;  // Memory is followed while capture is off, too.
};

// Fills in what a successful call did to device memory. False if that is nothing.
bool read_memory_parameters(const void* parameters, HostCall& call);

}  // namespace otel_gpu::cuda
