#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sources/nccl/communicator.h"

namespace otel_gpu::nccl {

using Stream = const void*;

// One thread's latest group of calls, in version 5 of the plugin interface. It decides which launch
// each communicator's calls belong to.
//
// NCCL announces most launches with an event. It does not for a symmetric-memory kernel (2.28 to
// 2.30), nor for one that holds only broadcasts (2.29 and 2.30). Such a kernel is the first that
// this thread launches, after the group's end, on a stream that only one of the group's
// communicators uses. A non-blocking communicator launches on another thread, and gets no match.
//
// NCCL counts the end of a nested group and not its start. So with a group around each call, as in
// PyTorch, it reports the outer group's end too early: the launch comes after the group's event has
// stopped, and further calls come under a new event.
class Group {
 public:
  // NCCL's events, in their order. `depth` counts the call's own implicit group.
  void start(int depth, bool captured) noexcept;
  void add(Communicator& communicator, Stream stream, const Call& call);
  void end(bool launches_are_seen) noexcept;
  void stop() noexcept;

  // Around an announced launch.
  void announce() noexcept { announcing_ = launch_was_announced_ = true; }
  std::optional<Description> finish_announced(Communicator& communicator);

  // For each launch of this thread. Only a kernel's has a stream.
  std::optional<Description> launching(std::optional<Stream> stream) noexcept {
    may_have_launched_ = true;
    return awaits_launch_ && !announcing_ && stream ? claim(*stream) : std::nullopt;
  }

  [[nodiscard]] bool captured() const noexcept { return captured_; }

 private:
  // A communicator has one for each stream that its calls name.
  struct Member {
    const Communicator* communicator = nullptr;
    Stream stream = nullptr;
    // A copy, since a non-blocking communicator is another thread's once the group has ended.
    std::optional<Description> unclaimed{};
  };

  std::span<Member> members() noexcept { return {members_.data(), size_}; }
  [[nodiscard]] bool may_have_stopped_early() const noexcept { return depth_ > 1 && calls_ > 1; }
  std::optional<Description> claim(Stream stream) noexcept;
  void set_unclaimed(const Communicator* communicator,
                     const std::optional<Description>& description) noexcept;

  bool awaits_launch_ = false;
  bool announcing_ = false;
  bool may_have_launched_ = false;
  bool launch_was_announced_ = false;
  bool has_messages_ = false;
  bool captured_ = false;
  bool too_many_members_ = false;
  int depth_ = 0;
  std::size_t calls_ = 0;  // Under the latest event.
  GroupId id_{};
  std::size_t size_ = 0;
  std::array<Member, 16> members_{};
};

}  // namespace otel_gpu::nccl
