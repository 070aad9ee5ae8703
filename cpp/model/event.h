#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "model/collective.h"
#include "model/schema.h"

namespace otel_gpu {

template <class Enum>
constexpr std::size_t index_of(Enum value) {
  return static_cast<std::size_t>(value);
}

// Stands for the names that there is no room for.
inline constexpr std::string_view kOther = "other";

// A span name. Operations that share a label are rolled up and counted together.
struct Label {
  std::string text;
  OperationType type = OperationType::kernel;
  bool on_device = true;
  Direction direction = Direction::unknown;             // Copies and migrations.
  CollectiveKind collective = CollectiveKind::unknown;  // Collectives.
  // Static: a kernel's category, a collective's library, a fault's side, or a trigger.
  std::string_view qualifier{};
  std::uint32_t number = 0;
};

struct Name {
  const Label* label = nullptr;
  std::string full;  // Kernels only: demangled and capped.
  // That of its last launch, for a source whose records do not all tell.
  mutable std::optional<std::uint32_t> local_memory{};
};

struct KernelShape {
  std::array<std::uint32_t, 3> grid{};   // In blocks. Zero where the driver chose the block size.
  std::array<std::uint32_t, 3> block{};  // In threads.
  std::uint32_t registers = 0;           // Zero where the vendor reports no resources.
  std::uint32_t shared_memory = 0;
  // For each thread: its stack, and the registers that it spills.
  std::optional<std::uint32_t> local_memory{};
};

struct Occupancy {
  double share = 0;
  std::string_view limit{};  // Static: what keeps it below one.
};

namespace counters {
class Hardware;
}

struct Device {
  std::string id;
  std::string name;
  std::uint32_t index = 0;
  std::function<std::optional<Occupancy>(const KernelShape&)> occupancy;  // May be empty.
  std::shared_ptr<counters::Hardware> hardware{};  // Null if it has no counters.

  [[nodiscard]] bool is_host() const { return id.empty(); }
};

// Stands in for a device where an operation has none.
const Device* host();

// One finished operation, of any vendor. Devices are never freed, and Names says when its names
// are.
struct Event {
  const Name* name = nullptr;
  const Device* device = nullptr;
  Nanos start = 0;
  Nanos end = 0;
  std::optional<Nanos> submit_delay{};  // How long it lay in a command list before its launch.
  std::uint64_t bytes = 0;
  std::optional<std::uint32_t> stream{};
  std::uint32_t graph = 0;
  std::optional<bool> pageable{};
  std::uint32_t count = 1;  // More for faults that came or were coalesced together.
  KernelShape shape{};
  std::shared_ptr<const Collective> collective{};

  [[nodiscard]] const Label& label() const { return *name->label; }
  [[nodiscard]] OperationType type() const { return label().type; }
  [[nodiscard]] Nanos duration() const { return end - start; }
  [[nodiscard]] bool on_device() const { return label().on_device; }
  [[nodiscard]] bool is_paging() const {
    return type() == OperationType::page_fault || type() == OperationType::migration;
  }
};

}  // namespace otel_gpu
