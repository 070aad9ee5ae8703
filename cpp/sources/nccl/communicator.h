#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/collective.h"

namespace otel_gpu::nccl {

// What the calls that share one kernel amount to.
struct Description {
  CollectiveKind kind = CollectiveKind::unknown;
  std::uint64_t bytes = 0;
  Collective collective{};
};

struct Call {
  CollectiveKind kind = CollectiveKind::unknown;
  std::size_t count = 0;
  std::string_view data_type{};
  // Without it we count the calls ourselves, as every rank does.
  std::optional<std::uint64_t> sequence{};
};

inline bool is_message(CollectiveKind kind) {
  return kind == CollectiveKind::send || kind == CollectiveKind::receive;
}

// NCCL may report one group as several events.
struct GroupId {
  std::uint64_t group = 0;
  std::uint64_t event = 0;
};

// Gathers a communicator's calls until their kernel is launched. NCCL allows one thread at a time
// on a communicator, so there is no lock.
class Communicator {
 public:
  Communicator(std::uint64_t hash, int rank, int ranks);

  // Calls of an earlier group are dropped: their launch was not announced, or there was none.
  // A caller that takes every group's calls needs no `id`.
  void add(const Call& call, GroupId id = {});
  [[nodiscard]] std::optional<Description> describe() const;
  [[nodiscard]] bool spans_events() const { return batch_.spans_events; }
  // Nothing for a further kernel of calls that are described already.
  std::optional<Description> take();

 private:
  struct Messages {
    std::uint32_t count = 0;
    std::uint64_t bytes = 0;
  };
  struct Batch {
    GroupId id{};  // Of its first call.
    bool spans_events = false;
    std::optional<Description> description{};
    Messages sent{};
    Messages received{};
    std::optional<std::uint64_t> message_bytes{};
    bool equal_messages = true;
  };

  void describe_messages(Description& description) const;

  Collective identity_;
  std::array<std::uint64_t, kCollectiveKinds.size()> sequences_{};
  Batch batch_;
};

}  // namespace otel_gpu::nccl
