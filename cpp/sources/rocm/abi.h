#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The part of rocprofiler-sdk's interface that we use, since no package carries its headers.
// Whatever is added here needs a row in tests/abi/rocm_layout.cpp. Most structures stop at the last
// field that we read.
namespace otel_gpu::rocm {

using Status = int;
using Handle = std::uint64_t;  // Of a context, buffer, agent or queue.
using Operation = std::int32_t;
using Dim3 = std::array<std::uint32_t, 3>;

inline constexpr Status kSuccess = 0;

constexpr std::uint32_t sdk_version(std::uint32_t major, std::uint32_t minor, std::uint32_t patch) {
  return 10'000 * major + 100 * minor + patch;
}

struct ConfigureResult {
  std::size_t size;
  int (*initialize)(void* finalize_early, void* data);
  void (*finalize)(void* data);
  void* data;
};

// NOLINTBEGIN(performance-enum-size): the SDK's are this wide.
enum class Domain : std::uint32_t {
  hip = 5,
  roctx = 7,
  code_object = 10,
  dispatch = 12,
  copy = 13,
  rccl = 14,
  allocation = 16,
  runtime = 17,
};
enum class Phase : std::uint32_t { none, enter, exit };
// NOLINTEND(performance-enum-size)

inline constexpr Operation kKernelSymbol = 2;
inline constexpr Operation kEnqueue = 1, kComplete = 2;
inline constexpr Operation kFree = 3, kVirtualFree = 4;
inline constexpr Operation kHsaStarted = 1, kRcclStarted = 4;

// It is passed by value, and SDK 1.0 added a third id in the middle.
template <std::size_t Ids>
struct CallbackRecord {
  Handle context;
  std::uint64_t thread;
  std::array<std::uint64_t, Ids> correlation;
  Domain domain;
  Operation operation;
  Phase phase;
  void* payload;
};
using CallbackRecord0 = CallbackRecord<2>;
using CallbackRecord1 = CallbackRecord<3>;

struct Agent {
  std::uint64_t size;
  Handle id;
  std::uint32_t type;
  std::array<std::uint32_t, 22> unused_counts;
  std::uint32_t pci_location;  // Bus, device and function, in 8, 5 and 3 bits.
  std::uint32_t pci_domain;
  std::array<std::uint64_t, 18> unused_limits;
  const char* product_name;
  const char* model_name;
  std::array<std::uint32_t, 2> node_ids;
  std::uint32_t index_in_type;
  std::uint32_t visible_to;  // Only where `size` covers `unique_id`.
  std::uint64_t unique_id;
};
inline constexpr int kAgentVersion = 1;
inline constexpr std::uint32_t kGpu = 2;
inline constexpr std::uint32_t kVisibleToHip = 2;

struct KernelSymbol {
  std::uint64_t size;
  std::uint64_t kernel;
  std::uint64_t code_object;
  const char* name;
  std::uint64_t address;
  std::array<std::uint32_t, 4> segments;
  std::uint32_t scalar_registers;
  std::uint32_t vector_registers;
  std::uint32_t accumulation_registers;
};

struct Dispatch {
  std::uint64_t size;
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t info_size;
  Handle agent;
  Handle queue;
  std::uint64_t kernel;
  std::uint64_t id;
  std::uint32_t private_bytes;
  std::uint32_t group_bytes;
  Dim3 workgroup;
  Dim3 grid;  // In work-items.
};

struct Copy {
  std::uint64_t size;
  std::uint64_t start;
  std::uint64_t end;
  Handle to;
  Handle from;
  std::uint64_t bytes;
};

struct MemoryCall {
  std::uint64_t size;
  std::uint64_t start;
  std::uint64_t end;
  Handle agent;
  std::uint64_t address;
  std::uint64_t bytes;
};

// Buffered records, from SDK 1.0.
// NOLINTNEXTLINE(performance-enum-size)
enum class Buffered : std::uint32_t { dropped = 28, migration = 29, fault = 30 };
inline constexpr std::uint32_t kTracingCategory = 1;
inline constexpr int kLossless = 2;
inline constexpr Operation kByPrefetch = 0, kByGpuFault = 1, kByCpuFault = 2, kByEviction = 3;

struct RecordHeader {
  std::uint32_t category;
  Buffered kind;
  void* payload;
};

struct PagingRecord {
  std::uint64_t size;
  Buffered kind;
  Operation operation;
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t process;
};

struct MigrationRecord {
  PagingRecord common;
  std::uint64_t first_address;
  std::uint64_t end_address;
  Handle from;
  Handle to;
  std::array<Handle, 2> advice;
  std::int32_t error;
};

struct FaultRecord {
  PagingRecord common;
  Handle agent;
};

struct DroppedRecord {
  std::uint64_t size;
  Buffered kind;
  Operation operation;
  std::uint64_t time;
  std::uint32_t process;
  std::uint32_t count;
};

using AgentsCallback = Status (*)(int version, const void** agents, std::size_t count, void* data);
using OperationCallback = int (*)(Domain, Operation, void* data);
using BufferCallback = void (*)(Handle context, Handle buffer, RecordHeader** headers,
                                std::size_t count, void* data, std::uint64_t dropped);

struct Functions {
  Status (*create_context)(Handle*);
  Status (*start_context)(Handle);
  Status (*stop_context)(Handle);
  Status (*get_timestamp)(std::uint64_t*);
  const char* (*get_status_string)(Status);
  Status (*query_available_agents)(int version, AgentsCallback, std::size_t agent_size, void*);
  Status (*iterate_callback_tracing_kind_operations)(Domain, OperationCallback, void*);
  Status (*query_callback_tracing_kind_operation_name)(Domain, Operation, const char**,
                                                       std::uint64_t*);
  Status (*configure_callback_tracing_service)(Handle, Domain, const Operation*, std::size_t,
                                               void* callback, void*);
  Status (*create_buffer)(Handle, std::size_t size, std::size_t watermark, int policy,
                          BufferCallback, void*, Handle*);
  Status (*configure_buffer_tracing_service)(Handle, Buffered, const Operation*, std::size_t,
                                             Handle buffer);
  Status (*flush_buffer)(Handle);
};

}  // namespace otel_gpu::rocm
