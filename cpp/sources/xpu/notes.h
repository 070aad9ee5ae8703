#pragma once

#include <atomic>
#include <cstdint>

#include "base/ring.h"
#include "capture/tracer.h"
#include "sources/xpu/ze_abi.h"

namespace otel_gpu::xpu {

// What a Level Zero call leaves for the tracer thread.
struct Note {
  enum class Kind : std::uint8_t {
    launched,   // Operation `number` went to an immediate list, and so to the device.
    appended,   // Operation `number` went to `list`, to run whenever that is submitted.
    closed,     // `list` is complete.
    emptied,    // `list` was reset or destroyed.
    submitted,  // `list` went to queue `subject`.
    stream_wait,
    event_wait,
    device_wait,
    allocated,  // `number` bytes at `subject`, in context `list`.
    freed,
    context_destroyed,
    module_loaded,
    call,  // `subject` is its name.
  };

  Launch launch{};
  Nanos end = 0;
  std::uint64_t number = 0;
  const void* subject = nullptr;  // For an operation, its kernel.
  ze::Handle list = nullptr;
  ze::Handle device = nullptr;
  ze::Triple grid{};
  ze::Triple block{};
  Kind kind = Kind::launched;
  bool captured = true;
};

// The way from the program's threads to the tracer thread.
class Notes {
 public:
  explicit Notes(Tracer& tracer) : losses_(tracer.losses()), ring_(tracer.wakeup()) {}

  [[nodiscard]] bool capturing() const noexcept {
    return capturing_.load(std::memory_order_relaxed);
  }
  void set_capturing(bool capturing) noexcept { capturing_ = capturing; }

  // An operation's note always finds room before a host call's does.
  void push(const Note& note) noexcept {
    const bool pushed = ring_.push(note, note.kind == Note::Kind::call ? kCapacity / 2 : 0);
    if (!pushed && note.captured) losses_.add(Loss::buffer_full);
  }

  template <class Visit>
  void drain(Visit visit) {
    ring_.drain(visit);
  }

 private:
  static constexpr std::size_t kCapacity = 1 << 15;

  Losses& losses_;
  std::atomic<bool> capturing_{false};
  Ring<Note, kCapacity> ring_;
};

}  // namespace otel_gpu::xpu
