#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "model/event.h"

namespace otel_gpu {

struct Allocation {
  const Device* device = nullptr;
  std::uint64_t bytes = 0;
  Nanos time = 0;               // When the call returned.
  const void* owner = nullptr;  // The context that takes it along when it is destroyed.
};

// The device memory that is in use. A source keeps this up even while capture is off, and adds the
// Events itself, named by Names::allocation(). For the tracer thread only.
class Allocations {
 public:
  void add(std::uint64_t address, const Allocation& allocation) {
    remove(address, allocation.time);  // One thread's free may be noted after another's reuse.
    live_.emplace(address, allocation);
    in_use_[allocation.device] += allocation.bytes;
  }

  // `time` is when the freeing call began. Nothing for an address that we never saw allocated.
  std::optional<Allocation> remove(std::uint64_t address, Nanos time) {
    const auto found = live_.find(address);
    if (found == live_.end() || found->second.time > time) return std::nullopt;
    const Allocation allocation = found->second;
    live_.erase(found);
    in_use_[allocation.device] -= allocation.bytes;
    return allocation;
  }

  void remove_all_of(const void* owner) {
    std::erase_if(live_, [&](const auto& live) {
      if (live.second.owner != owner) return false;
      in_use_[live.second.device] -= live.second.bytes;
      return true;
    });
  }

  [[nodiscard]] const std::map<const Device*, std::uint64_t>& in_use() const { return in_use_; }

 private:
  std::unordered_map<std::uint64_t, Allocation> live_;
  std::map<const Device*, std::uint64_t> in_use_;
};

}  // namespace otel_gpu
