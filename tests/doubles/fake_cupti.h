#pragma once

#include <cupti.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

// Mirrored in tests/support/fake_cuda.py. Times are wall times.
struct FakeOperation {
  const char* name;  // Kernels only.
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t bytes;  // Or a unified-memory counter's value.
  std::uint64_t node;
  std::uint32_t kind;
  std::uint32_t copy_kind;  // Or a fill's value, or the kind of a unified-memory counter.
  std::uint32_t device;
  std::uint32_t stream;  // Or a unified-memory counter's flags.
  std::uint32_t graph;
  std::uint32_t blocks;   // Zero for 8.
  std::uint32_t threads;  // Zero for 256.
  std::uint32_t pinned;
};

extern "C" {
const char* fake_intern(const char* name);
// One call that gives `count` records: none for a launch that is captured into a graph.
void fake_launch(const FakeOperation* operations, std::size_t count);
}

namespace fake {

inline constexpr std::uint32_t kUnfinished = 1U << 31U;

struct Running {
  CUpti_Activity* record;
  std::uint8_t* end_field;
  std::uint64_t end;
};

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t filled = 0;
  std::vector<Running> running{};
  bool flushed = false;
};

struct State {
  std::atomic<CUpti_CallbackFunc> callback{nullptr};
  void* callback_data = nullptr;
  std::array<std::array<std::atomic<bool>, 2048>, CUPTI_CB_DOMAIN_SIZE> callbacks{};
  std::atomic<std::uint32_t> correlation{1};
  std::atomic<CUpti_TimestampCallbackFunc> clock{nullptr};
  std::atomic<std::int64_t> clock_offset{0};  // From wall time.
  std::atomic<bool> stalled{false};
  std::atomic<int> flushes_waiting{0};
  std::atomic<bool> has_conditions{false};
  std::atomic<bool> driver_silenced{false};

  // Our kernels finish at once. This keeps a flush from seeing one before its library returns.
  std::mutex library_call;

  std::mutex mutex;
  std::array<bool, CUPTI_ACTIVITY_KIND_COUNT> kinds{};
  bool unified_memory_configured = false;
  bool silent = false;
  bool buffers_come_zeroed = false;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::vector<Buffer> buffers;  // The last one is being filled.
  std::size_t dropped = 0;
  std::uint64_t flushes = 0;
};

inline State& state() {
  static auto* state = new State;
  return *state;
}

inline void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && state().driver_silenced) return;
  const CUpti_CallbackFunc callback = state().callback;
  if (callback != nullptr && state().callbacks[domain][id])
    callback(state().callback_data, domain, id, data);
}

struct Call {
  const char* name = "cuFake";
  const void* parameters = nullptr;
  CUresult result = CUDA_SUCCESS;
  std::uint32_t correlation = state().correlation++;  // Or that of the runtime call around it.
};

template <class Body>
void api_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, Body body, Call call = {}) {
  CUpti_CallbackData data{};
  data.functionName = call.name;
  data.functionParams = call.parameters;
  data.functionReturnValue = &call.result;
  data.correlationId = call.correlation;
  data.context = reinterpret_cast<CUcontext>(&state());
  data.callbackSite = CUPTI_API_ENTER;
  notify(domain, id, &data);
  body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  notify(domain, id, &data);
}

inline CUstream stream_handle(std::uintptr_t stream) {
  return reinterpret_cast<CUstream>(stream);  // NOLINT(performance-no-int-to-ptr)
}

// What the real one does wrong with graphs. These abort where that would crash or hang.
void note_recorded(const FakeOperation& operation);  // With the mutex held.
void note_switch(CUpti_ActivityKind kind, bool on);
void check_graph_launch();

std::uint64_t wall_now();
std::size_t size_of(std::uint32_t kind);
// With the mutex held.
void record(const FakeOperation& operation, std::uint32_t correlation);
void flush(bool forced);

}  // namespace fake
