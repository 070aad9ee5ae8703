// A Level Zero driver's objects, for a GPU that only keeps time: work takes its turn on a queue,
// and an event is signalled once the clock has passed the end of its work.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "sources/xpu/ze_abi.h"

namespace fake {

using otel_gpu::Nanos;
using namespace otel_gpu::xpu::ze;

inline constexpr Result kNotReady = 1;
inline constexpr Result kOutOfMemory = 0x70000003;
inline constexpr Result kUninitialised = 0x78000001;
inline constexpr Result kUnsupported = 0x78000003;
inline constexpr Result kBadArgument = 0x78000004;
inline constexpr Nanos kTick = 10;
inline constexpr Nanos kLatency = 2000;
inline constexpr Nanos kNever = INT64_MAX;

inline Nanos clock_now() { return otel_gpu::read_clock(CLOCK_MONOTONIC_RAW); }

struct Gpu {
  std::uint8_t card;
  std::uint8_t tile;  // From 1, or 0 for a whole card.
};

struct Pool {
  Handle context;
  std::uint32_t flags;
};

struct Event {
  Pool* pool;
  std::atomic<Nanos> start{0};
  std::atomic<Nanos> end{kNever};
};

struct Kernel {
  std::string name;
  Nanos duration = 1000;  // Its first argument. Zero makes the launch fail.
};

struct Queue {
  std::atomic<Nanos> end{0};

  void run(Nanos duration, Event* signal) {
    const Nanos start = (std::max(clock_now() + kLatency, end.load()) / kTick + 1) * kTick;
    end = start + duration;
    if (signal == nullptr) return;
    signal->start = start;
    signal->end = start + duration;
  }
};

struct List : Queue {
  using Command = std::function<void(Queue&)>;

  List(Handle owner, Gpu* device, bool at_once) : context(owner), gpu(device), immediate(at_once) {}

  Result append(Command command) {
    if (immediate) {
      command(*this);
    } else {
      commands.push_back(std::move(command));
    }
    return kSuccess;
  }

  Result append_work(Nanos duration, Event* signal) {
    return append([=](Queue& queue) { queue.run(duration, signal); });
  }

  Handle context;
  Gpu* gpu;
  bool immediate;
  std::vector<Command> commands;
};

inline Result await(const std::atomic<Nanos>& end, std::uint64_t timeout) {
  const Nanos began = clock_now();
  while (clock_now() < end) {
    if (static_cast<std::uint64_t>(clock_now() - began) >= timeout) return kNotReady;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return kSuccess;
}

struct Slot {
  template <class Function>
  Slot(std::size_t place, Function function)
      : index(place), address(reinterpret_cast<void*>(+function)) {}
  std::size_t index;
  void* address;
};

inline Result fill(void** table, std::initializer_list<Slot> slots) {
  for (const Slot& slot : slots) table[slot.index] = slot.address;
  return kSuccess;
}

}  // namespace fake

#define TABLE(name, ...)                                               \
  extern "C" Result name##ProcAddrTable(std::uint32_t, void** table) { \
    return fill(table, {__VA_ARGS__});                                 \
  }
