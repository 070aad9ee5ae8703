#include "sources/nccl/group.h"

#include <algorithm>
#include <atomic>

namespace otel_gpu::nccl {

void Group::start(int depth, bool captured) noexcept {
  static std::atomic<std::uint64_t> groups{0};
  // The launch of sends and receives is always announced, even while we see no launches.
  const bool launched = launch_was_announced_ || (may_have_launched_ && !has_messages_);
  if (depth > 1 && may_have_stopped_early() && !launched) {
    ++id_.event;
  } else {
    id_ = {.group = groups.fetch_add(1, std::memory_order_relaxed) + 1};
    size_ = 0;
    has_messages_ = too_many_members_ = false;
  }
  awaits_launch_ = announcing_ = launch_was_announced_ = false;
  captured_ = captured;
  depth_ = depth;
  calls_ = 0;
}

void Group::add(Communicator& communicator, Stream stream, const Call& call) {
  communicator.add(call, id_);
  ++calls_;
  has_messages_ |= is_message(call.kind);
  const bool known = std::ranges::any_of(members(), [&](const Member& member) {
    return member.communicator == &communicator && member.stream == stream;
  });
  if (!known && size_ == members_.size()) {
    too_many_members_ = true;
  } else if (!known) {
    members_[size_++] = {.communicator = &communicator, .stream = stream};
  }
  set_unclaimed(&communicator, communicator.describe());
}

void Group::end(bool launches_are_seen) noexcept {
  awaits_launch_ = launches_are_seen && !too_many_members_;
  may_have_launched_ = !launches_are_seen;
}

void Group::stop() noexcept { awaits_launch_ &= may_have_stopped_early() && !may_have_launched_; }

std::optional<Description> Group::finish_announced(Communicator& communicator) {
  announcing_ = false;
  const bool spans_events = communicator.spans_events();
  const std::optional<Description> description = communicator.take();
  const auto own = std::ranges::find(members(), &communicator, &Member::communicator);
  if (own == members().end()) {
    // On a non-blocking communicator's own thread. The calls under the earlier event may have had
    // a kernel already, which the calling thread could not see.
    return spans_events ? std::nullopt : description;
  }
  if (!own->unclaimed) return std::nullopt;
  set_unclaimed(&communicator, std::nullopt);
  return description;
}

std::optional<Description> Group::claim(Stream stream) noexcept {
  if (std::ranges::count(members(), stream, &Member::stream) != 1) return std::nullopt;
  const Member owner = *std::ranges::find(members(), stream, &Member::stream);
  set_unclaimed(owner.communicator, std::nullopt);
  return owner.unclaimed;
}

void Group::set_unclaimed(const Communicator* communicator,
                          const std::optional<Description>& description) noexcept {
  for (Member& member : members()) {
    if (member.communicator == communicator) member.unclaimed = description;
  }
}

}  // namespace otel_gpu::nccl
