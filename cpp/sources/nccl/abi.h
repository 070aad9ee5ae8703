#pragma once

#include <cstddef>
#include <cstdint>

// NCCL's profiler plugin interface, which no package ships a header for: version 4 (NCCL 2.27) and
// version 5 (2.28; later releases fall back to it). Whatever is added here needs a row in
// tests/abi/nccl_layout.cpp.
namespace otel_gpu::nccl {

using Result = int;
inline constexpr Result kSuccess = 0;

// Event types, which are also the bits of the mask that asks for them.
inline constexpr unsigned kGroup = 1U << 0U, kColl = 1U << 1U, kP2p = 1U << 2U,
                          kGroupApi = 1U << 8U, kCollApi = 1U << 9U, kP2pApi = 1U << 10U,
                          kKernelLaunch = 1U << 11U;

// The state of a group's event as ncclGroupEnd() begins.
inline constexpr int kGroupEnding = 24;

// Only the leading fields that we read.
struct EventV4 {
  std::uint8_t type;
  void* parent;
  int rank;
  union {
    struct {
      std::uint64_t sequence;
      const char* function;
      const void* source;
      void* destination;
      std::size_t count;
      int root;
      const char* data_type;
    } collective;
    struct {
      const char* function;
      void* buffer;
      const char* data_type;
      std::size_t count;
    } point_to_point;
  };
};

struct EventV5 {
  std::uint64_t type;
  void* parent;
  int rank;
  union {
    struct {
      bool captured;
      int depth;
    } group;
    struct {
      const char* function;
      std::size_t count;
      const char* data_type;
      int root;
      void* stream;
    } collective;
    struct {
      const char* function;
      std::size_t count;
      const char* data_type;
      void* stream;
    } point_to_point;
  };
};

template <class Init, class Event>
struct Plugin {
  const char* name;
  Init* init;
  Result (*start_event)(void* context, void** handle, Event* event);
  Result (*stop_event)(void* handle);
  Result (*record_state)(void* handle, int state, void* arguments);
  Result (*finalize)(void* context);
};

using PluginV4 = Plugin<Result(void** context, int* mask, const char* name, std::uint64_t hash,
                               int nodes, int ranks, int rank, void* log),
                        EventV4>;
using PluginV5 = Plugin<Result(void** context, std::uint64_t hash, int* mask, const char* name,
                               int nodes, int ranks, int rank, void* log),
                        EventV5>;

}  // namespace otel_gpu::nccl
