#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "model/event.h"
#include "model/parent.h"
#include "sources/nccl/communicator.h"
#include "sources/rocm/abi.h"

// What the SDK's callbacks leave for the tracer thread. They share one ring, so that a launch is
// always read before its end.
namespace otel_gpu::rocm {

// Joins an operation's end to its launch. A kernel's is its dispatch id.
using Ticket = std::uint64_t;
inline constexpr Ticket kCopyTicket = 1ULL << 63U;
inline constexpr Ticket kLaunchLost = ~Ticket{0};

// What the HIP call around a launch was asked to do. HIP does many copies and fills with kernels.
struct Intent {
  OperationType type = OperationType::kernel;
  Direction direction = Direction::unknown;
  std::uint64_t bytes = 0;
  const void* graph = nullptr;
};

struct Launched {
  Ticket ticket = 0;
  Launch launch{};
  Intent intent{};
  Handle agent = 0;  // This and the rest are for kernels only.
  Handle queue = 0;
  std::uint64_t kernel = 0;
};

struct Described {
  Ticket ticket;
  nccl::Description description;
};

struct KernelEnded {
  Ticket ticket;
  Dispatch dispatch;
};

struct CopyEnded {
  Ticket ticket;
  Copy copy;
};

struct HostCall {
  Launch launch;
  Nanos end;
  OperationType type;
  std::string_view name;  // Static.
};

struct MemoryChanged {
  Launch launch;
  Nanos end;
  Handle agent;
  std::uint64_t address;
  std::uint64_t bytes;
  bool freed;
  bool captured;
};

using Note = std::variant<Launched, Described, KernelEnded, CopyEnded, HostCall, MemoryChanged,
                          MigrationRecord, FaultRecord>;

}  // namespace otel_gpu::rocm
