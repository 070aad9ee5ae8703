#include "sources/nccl/communicator.h"

#include <algorithm>
#include <utility>

#include "model/event.h"

namespace otel_gpu::nccl {
namespace {

struct DataType {
  std::string_view nccl_name;
  std::string_view name;
  std::uint64_t bytes;
};

// NCCL has no name for ncclUint8, and for that alone (2.27 to 2.30).
constexpr auto kDataTypes = std::to_array<DataType>({
    {"ncclFloat32", "float32", 4},
    {"ncclBfloat16", "bfloat16", 2},
    {"ncclFloat16", "float16", 2},
    {"ncclFloat64", "float64", 8},
    {"ncclInt8", "int8", 1},
    {"Unknown", "uint8", 1},
    {"ncclUint8", "uint8", 1},
    {"ncclInt32", "int32", 4},
    {"ncclUint32", "uint32", 4},
    {"ncclInt64", "int64", 8},
    {"ncclUint64", "uint64", 8},
    {"ncclFloat8e4m3", "float8_e4m3", 1},
    {"ncclFloat8e5m2", "float8_e5m2", 1},
});

DataType find_type(std::string_view name) {
  const auto* found = std::ranges::find(kDataTypes, name, &DataType::nccl_name);
  return found != kDataTypes.end() ? *found : DataType{};
}

// Their count is one rank's part, and their size is the whole.
bool counts_a_part(CollectiveKind kind) {
  using enum CollectiveKind;
  return kind == all_gather || kind == reduce_scatter || kind == all_to_all || kind == gather ||
         kind == scatter;
}

}  // namespace

Communicator::Communicator(std::uint64_t hash, int rank, int ranks)
    : identity_{.communicator = hash,
                .rank = static_cast<std::uint32_t>(rank),
                .ranks = static_cast<std::uint32_t>(ranks),
                .calls = 0} {}

void Communicator::add(const Call& call, GroupId id) {
  const CollectiveKind kind = call.kind;
  const DataType type = find_type(call.data_type);
  const std::uint64_t bytes = call.count * type.bytes;
  if (batch_.id.group != id.group) batch_ = {.id = id};
  batch_.spans_events = batch_.id.event != id.event;
  Description& description = batch_.description
                                 ? *batch_.description
                                 : batch_.description.emplace(Description{.collective = identity_});
  Collective& collective = description.collective;
  collective.data_type =
      collective.calls++ == 0 || collective.data_type == type.name ? type.name : "";

  if (is_message(kind)) {
    Messages& messages = kind == CollectiveKind::send ? batch_.sent : batch_.received;
    ++messages.count;
    messages.bytes += bytes;
    batch_.equal_messages &= std::exchange(batch_.message_bytes, bytes).value_or(bytes) == bytes;
    return;
  }
  const std::uint64_t counted = sequences_[index_of(kind)]++;
  if (!collective.sequence) {
    description.kind = collective.sequence_of = kind;
    collective.sequence = call.sequence.value_or(counted);
  } else if (description.kind != kind) {
    description.kind = CollectiveKind::group;
  }
  description.bytes += counts_a_part(kind) ? bytes * identity_.ranks : bytes;
}

std::optional<Description> Communicator::describe() const {
  std::optional<Description> description = batch_.description;
  if (description && batch_.message_bytes) describe_messages(*description);
  return description;
}

std::optional<Description> Communicator::take() {
  const std::optional<Description> description = describe();
  // An all-to-all that is made of messages is only known for one now.
  if (description && batch_.message_bytes && description->kind == CollectiveKind::all_to_all &&
      description->collective.sequence)
    ++sequences_[index_of(CollectiveKind::all_to_all)];
  batch_ = {};
  return description;
}

// NCCL reports an all-to-all as the sends and receives that it is made of.
void Communicator::describe_messages(Description& description) const {
  using enum CollectiveKind;
  description.bytes += batch_.sent.count != 0 ? batch_.sent.bytes : batch_.received.bytes;
  if (description.collective.sequence) {
    description.kind = group;
  } else if (batch_.sent.count == identity_.ranks && batch_.received.count == identity_.ranks) {
    description.kind = all_to_all;
    description.collective.calls = 1;
    // With uneven parts some rank may see fewer messages, and its count would fall out of step.
    if (!batch_.equal_messages) return;
    description.collective.sequence_of = all_to_all;
    description.collective.sequence = sequences_[index_of(all_to_all)];
  } else if (batch_.sent.count != 0) {
    description.kind = batch_.received.count != 0 ? send_receive : send;
  } else {
    description.kind = receive;
  }
}

}  // namespace otel_gpu::nccl
