#pragma once

#include <atomic>
#include <cstdint>

#include "model/parent.h"

namespace otel_gpu::python {

// Tells a launch whether a local span is still open, without a lock or the GIL.
//
// An open span has a slot that holds its serial number. Slots are reused but never freed, so a copy
// of a Lifetime may be read on any thread, however long after the span's Python object is gone.
struct Lifetime {
  struct Slot {
    std::atomic<std::uint64_t> serial{0};
    Slot* next_free = nullptr;
  };

  // These three need the GIL. With no memory, the span never ends. Ending it twice does nothing.
  static Lifetime start() noexcept;
  static Lifetime until_fork() noexcept { return {.slot = nullptr, .serial = next_serial++}; }
  void end() const noexcept;
  // For a forked child. The spans that are open are its parent's, and it will not see them end.
  static void end_all() noexcept { first_serial = next_serial; }

  // False for a remote parent, whose end we never see. Only a fork ends that one.
  [[nodiscard]] bool can_end() const noexcept { return slot != nullptr; }
  [[nodiscard]] bool has_ended() const noexcept {
    if (serial != 0 && serial < first_serial) return true;
    return can_end() && slot->serial.load(std::memory_order_relaxed) != serial;
  }

  Slot* slot = nullptr;
  std::uint64_t serial = 0;

 private:
  static inline std::uint64_t first_serial = 1;
  static inline std::uint64_t next_serial = 1;
};

// A parent that holds only while its span is open.
struct HeldParent {
  Parent parent{};
  Lifetime lifetime{};

  [[nodiscard]] Parent now() const noexcept {
    if (!lifetime.has_ended()) return parent;
    return {.trace = parent.trace, .span = parent.span, .ended = true};
  }
};

}  // namespace otel_gpu::python
