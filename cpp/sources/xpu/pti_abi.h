// The part of PTI that we use. Whatever is added here needs a row in tests/abi/pti_layout.cpp.
// Later releases only append to a record, so these are prefixes and PTI is asked for the sizes.

#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>

#include "sources/xpu/ze_abi.h"

namespace otel_gpu::xpu::pti {

using Result = std::uint32_t;
using ze::Handle;
using ze::Uuid;
using PciAddress = std::array<char, 16>;

inline constexpr Result kSuccess = 0;
inline constexpr Result kBadArgument = 3;
inline constexpr Result kNoCallbacks = 4;

// NOLINTBEGIN(performance-enum-size): PTI's are this wide.
enum class Kind : std::uint32_t {
  none = 0,
  kernel = 1,
  driver_call = 3,
  correlation = 7,
  copy = 8,
  fill = 9,
  peer_copy = 10,
  wait = 11,
};
enum class Memory : std::uint32_t { pageable, pinned, device, shared };
enum class Domain : std::uint32_t { appended = 4, completed = 6 };
enum class Phase : std::uint32_t { enter = 1, exit = 2 };
enum class OperationKind : std::uint32_t { kernel = 1, memory = 2 };
// NOLINTEND(performance-enum-size)

inline constexpr std::uint32_t kImmediateList = 1U << 1U;
inline constexpr std::uint32_t kLevelZeroCalls = 1;
inline constexpr std::uint32_t kCopyFromContextCall = 44;

struct Version {
  std::uint32_t major, minor, patch;
  auto operator<=>(const Version&) const = default;
};

// Zero where PTI could not tell.
struct Times {
  std::uint64_t append, start, end, submit;
};

struct KernelRecord {
  Kind kind;
  Handle queue, context;
  const char* name;
  const char* source_file;
  std::uint64_t source_line;
  std::uint64_t id;
  std::uint32_t correlation, thread;
  PciAddress pci;
  Uuid device;
  Times times;
};

struct CopyRecord {
  Kind kind;
  std::uint32_t route;
  Memory from, to;
  Handle queue, context;
  const char* name;
  PciAddress pci;
  Uuid device;
  std::uint64_t id;
  std::uint32_t correlation, thread;
  Times times;
  std::uint64_t bytes;
};

struct PeerCopyRecord {
  Kind kind;
  std::uint32_t route;
  Memory from, to;
  Handle queue, context;
  const char* name;
  PciAddress pci, destination_pci;
  Uuid device, destination;
  std::uint64_t id;
  std::uint32_t correlation, thread;
  Times times;
  std::uint64_t bytes;
};

struct FillRecord {
  Kind kind;
  Memory memory;
  Handle queue, context;
  const char* name;
  PciAddress pci;
  Uuid device;
  std::uint64_t id;
  std::uint32_t correlation, thread;
  Times times;
  std::uint64_t bytes;
};

struct WaitRecord {
  Kind kind;
  std::uint32_t type;
  Handle context, queue, event;
  std::uint64_t start, end;
  std::uint32_t thread, correlation;
};

struct CallRecord {
  Kind kind;
  std::uint64_t start, end;
  std::uint32_t group, call, process, thread, correlation;
};

struct CorrelationRecord {
  Kind kind;
  std::uint32_t correlation;
};

struct Operation {
  OperationKind kind;
  std::uint64_t id;  // As in its record.
  std::uint64_t kernel;
  const char* name;
};

struct Operations {
  Domain domain;
  std::uint32_t list_flags;
  Handle list, queue, device;
  Phase phase;
  ze::Result result;
  std::uint32_t correlation, count;
  Operation* each;
};

using RequestBuffer = void(std::uint8_t** bytes, std::size_t* size);
using CompleteBuffer = void(std::uint8_t* bytes, std::size_t size, std::size_t filled);
using Callback = void(Domain, std::uint32_t group, std::uint32_t call, Handle context, void* data,
                      void* user_data, void** call_data);

using GetVersion = Version();
using NameMemory = const char*(Memory);
using NameCall = Result(std::uint32_t group, std::uint32_t call, const char** name);
using SetBufferCallbacks = Result(RequestBuffer*, CompleteBuffer*);
using SwitchView = Result(Kind);
using Flush = Result();
using GetNextRecord = Result(std::uint8_t* bytes, std::size_t filled, Kind** record);
using GetTimestamp = std::uint64_t();
using Subscribe = Result(Handle* subscriber, Callback*, void* user_data);
using Unsubscribe = Result(Handle subscriber);
using EnableDomain = Result(Handle subscriber, Domain, std::uint32_t enter, std::uint32_t exit);

}  // namespace otel_gpu::xpu::pti
