#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/schema.h"

namespace otel_gpu {

// What a library told us of a collective. Its size, as nccl-tests defines it, is Event::bytes.
struct Collective {
  std::uint64_t communicator = 0;  // The same on every rank.
  // Which call of `sequence_of` this is on the communicator: also the same on every rank.
  std::optional<std::uint64_t> sequence{};
  CollectiveKind sequence_of = CollectiveKind::unknown;
  std::uint32_t rank = 0;
  std::uint32_t ranks = 1;
  std::uint32_t calls = 1;
  std::string_view data_type{};  // Static. Empty if unknown or mixed.
};

// Bus bandwidth over algorithm bandwidth, from nccl-tests' doc/PERFORMANCE.md.
inline std::optional<double> bus_factor(CollectiveKind kind, std::uint32_t ranks) {
  const double others = static_cast<double>(ranks - 1) / ranks;
  switch (kind) {
    case CollectiveKind::all_reduce:
      return 2 * others;
    case CollectiveKind::all_gather:
    case CollectiveKind::reduce_scatter:
    case CollectiveKind::all_to_all:
    case CollectiveKind::gather:
    case CollectiveKind::scatter:
      return others;
    case CollectiveKind::broadcast:
    case CollectiveKind::reduce:
    case CollectiveKind::send:
    case CollectiveKind::receive:
    case CollectiveKind::send_receive:
      return 1;
    default:
      return std::nullopt;
  }
}

// From NCCL's own word for it, as in "AllReduce".
inline CollectiveKind nccl_kind(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce", "AlltoAll", "Gather",
       "Scatter", "Scan", "Barrier", "Send", "Recv", "SendRecv"});
  for (std::size_t kind = 0; kind < kWords.size(); ++kind) {
    if (kWords[kind] == word) return static_cast<CollectiveKind>(kind);
  }
  return CollectiveKind::unknown;
}

}  // namespace otel_gpu
