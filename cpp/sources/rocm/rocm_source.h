#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/ring.h"
#include "capture/attach.h"
#include "capture/source.h"
#include "capture/tracer.h"
#include "sources/rocm/decoder.h"
#include "sources/rocm/notes.h"
#include "sources/rocm/sdk.h"

namespace otel_gpu::rocm {

// What we have set up in the SDK. That happens once, maybe long before the runtime starts.
struct Tool {
  Sdk sdk;
  Agents agents{sdk};
  Handle capture_context = 0;  // Started only while we capture. Another is always on.
  std::optional<Handle> paging_buffer{};
  std::atomic<bool> finalized{false};
};

// Takes kernels and copies through callbacks and not through the SDK's buffers, which lock, and
// make the runtime's threads wait while they are flushed.
class RocmSource final : public Source {
 public:
  RocmSource(Tool& tool, Tracer& tracer);

  [[nodiscard]] bool capturing() const noexcept { return capturing_.load(); }
  Losses& losses() noexcept { return tracer_.losses(); }

  // Returns the ticket that its end must bear.
  Ticket note_launch(const Launched& launched) noexcept;
  void note_end(Ticket ticket, const Note& note) noexcept;
  // For what has no launch. It leaves room for what has.
  void note(const Note& note) noexcept;
  // If the ring is full, the collective is still reported from its kernel's name.
  void describe(const Described& described) noexcept { static_cast<void>(notes_.push(described)); }

  void set_capturing(bool capturing) override;
  Nanos poll(EventSink& sink) override;
  void abandon(EventSink& sink) override;

 private:
  static constexpr std::size_t kNotes = 1 << 16;

  void count_written_off(std::size_t count);

  Tool& tool_;
  Tracer& tracer_;
  const bool xnack_;
  std::atomic<bool> capturing_{false};
  Ring<Note, kNotes> notes_;
  std::atomic<std::uint64_t> ends_lost_{0};  // Whose launches are not yet written off.
  std::atomic<Nanos> ends_lost_at_{0};
  Decoder decoder_;
  ClockOffset clock_offset_;
};

// It has a source once the runtime has started, which is attached inside one of the SDK's
// callbacks.
inline constinit Attachment<RocmSource> attachment({.vendor = "ROCm",
                                                    .headline = "ROCm is not traced",
                                                    .others_wait = false,
                                                    .again_in_child = true});

}  // namespace otel_gpu::rocm
