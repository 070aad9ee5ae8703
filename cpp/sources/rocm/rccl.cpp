#include "sources/rocm/rccl.h"

#include <unistd.h>

#include <functional>
#include <string_view>

#include "base/clock.h"
#include "base/imports.h"
#include "sources/rocm/arguments.h"
#include "sources/rocm/communicators.h"

namespace otel_gpu::rocm::rccl {
namespace {

using Query = int (*)(const void* communicator, int* answer);

Communicators* communicators = nullptr;
Query query_rank = nullptr;
Query query_ranks = nullptr;
std::atomic<bool> can_query{false};

// A thread's calls from the start of a group, or from a lone call, to the launch of their kernels.
struct Group {
  unsigned call_depth = 0;  // RCCL builds some collectives from its own calls, which we ignore.
  unsigned depth = 0;
  std::array<Known*, 64> members{};
  std::size_t size = 0;
  bool has_strangers = false;

  [[nodiscard]] std::span<Known*> awaiting() { return {members.data(), size}; }
};
constinit thread_local Group group;

std::string_view type_name(int type) {
  const auto index = static_cast<std::size_t>(type);
  return index < kRcclTypes.size() ? kRcclTypes[index] : "";
}

void set_rank(Known* known, int rank, int ranks) {
  if (known == nullptr) return;
  known->ranks = ranks;
  known->calls.emplace(known->hash, rank, ranks);
}

// A split's rank can be asked only once it is ready for use.
bool knows_rank(Known& known) {
  int rank = 0;
  int ranks = 0;
  if (!known.calls && can_query && query_rank(known.handle, &rank) == 0 &&
      query_ranks(known.handle, &ranks) == 0) {
    set_rank(&known, rank, ranks);
  }
  return known.calls.has_value();
}

// Null if we did not see it made.
Known* join(const void* handle, const void* stream) {
  Known* known = communicators->find(handle);
  if (std::ranges::count(group.awaiting(), known) != 0) return known;
  if (known == nullptr || !knows_rank(*known) || group.size == group.members.size()) {
    group.has_strangers = true;
    return nullptr;
  }
  known->stream = stream;
  return group.members[group.size++] = known;
}

template <class Arguments>
void add_call(const void* payload, std::string_view function) {
  const auto& call = arguments_in<Arguments>(payload);
  if (Known* known = join(call.communicator, call.stream); known != nullptr && known->calls)
    known->calls->add({.kind = nccl_kind(function),
                       .count = call.count,
                       .data_type = type_name(call.integers[0])});
}

void add_all_to_all_v(const void* payload, std::string_view /*function*/) {
  const auto& call = arguments_in<RcclAllToAllv>(payload);
  Known* known = join(call.communicator, call.stream);
  if (known == nullptr || !known->calls || call.sent == nullptr || call.received == nullptr) return;
  nccl::Communicator& calls = *known->calls;
  for (int peer = 0; peer < known->ranks; ++peer) {
    calls.add({.kind = CollectiveKind::send,
               .count = call.sent[peer],
               .data_type = type_name(call.data_type)});
    calls.add({.kind = CollectiveKind::receive,
               .count = call.received[peer],
               .data_type = type_name(call.data_type)});
  }
}

template <class Value>
std::uint64_t hash_of(const Value& value) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&value), sizeof value});
}

bool succeeded(const void* payload) {
  const int result = result_in<int>(payload);
  return result == 0 || result == kRcclInProgress;
}

void made_rank(const void* payload) {
  const auto& call = arguments_in<RcclInitRank>(payload);
  if (succeeded(payload) && *call.made != nullptr)
    set_rank(communicators->add(*call.made, hash_of(call.unique_id)), call.rank, call.ranks);
}

void made_all(const void* payload) {
  const auto& call = arguments_in<RcclInitAll>(payload);
  const std::uint64_t hash = hash_of(std::array{Nanos{getpid()}, now()});
  for (int rank = 0; succeeded(payload) && rank < call.ranks; ++rank)
    set_rank(communicators->add(call.made[rank], hash), rank, call.ranks);
}

// Every rank of the parent takes part in each split, if only to stay out of it.
void made_split(const void* payload) {
  const auto& call = arguments_in<RcclSplit>(payload);
  Known* parent = communicators->find(call.parent);
  if (parent == nullptr || !succeeded(payload)) return;
  const std::array lineage{parent->hash, parent->splits++, static_cast<std::uint64_t>(call.color)};
  if (*call.made != nullptr) communicators->add(*call.made, hash_of(lineage));
}

void destroyed(const void* payload, std::string_view /*function*/) {
  communicators->remove(arguments_in<const void*>(payload));
}

struct Function {
  std::string_view name;
  std::string_view word{};  // As nccl_kind() reads it.
  void (*enter)(const void* payload, std::string_view word) = nullptr;
  void (*exit)(const void* payload) = nullptr;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"ncclAllReduce", "AllReduce", add_call<RcclCollective>},
    {"ncclAllReduceWithBias", "AllReduce", add_call<RcclCollective>},
    {"ncclAllGather", "AllGather", add_call<RcclCollective>},
    {"ncclReduceScatter", "ReduceScatter", add_call<RcclCollective>},
    {"ncclBroadcast", "Broadcast", add_call<RcclCollective>},
    {"ncclAllToAll", "AlltoAll", add_call<RcclCollective>},
    {"ncclAlltoAll", "AlltoAll", add_call<RcclCollective>},
    {"ncclGather", "Gather", add_call<RcclCollective>},
    {"ncclScatter", "Scatter", add_call<RcclCollective>},
    {"ncclReduce", "Reduce", add_call<RcclReduce>},
    {"ncclSend", "Send", add_call<RcclMessage>},
    {"ncclRecv", "Recv", add_call<RcclMessage>},
    {"ncclAllToAllv", {}, add_all_to_all_v},
    {"ncclAlltoAllv", {}, add_all_to_all_v},
    {"ncclGroupStart", {}, [](const void*, std::string_view) { ++group.depth; }},
    {"ncclGroupEnd", {}, nullptr, [](const void*) { group.depth -= group.depth != 0 ? 1 : 0; }},
    {"ncclCommInitRank", {}, nullptr, made_rank},
    {"ncclCommInitRankConfig", {}, nullptr, made_rank},
    {"ncclCommInitAll", {}, nullptr, made_all},
    {"ncclCommSplit", {}, nullptr, made_split},
    {"ncclCommDestroy", {}, destroyed},
    {"ncclCommAbort", {}, destroyed},
});

const std::vector<const Function*>* functions = nullptr;  // By operation.

void on_call(const Callback& callback) noexcept {
  const Function& function = *(*functions)[static_cast<std::size_t>(callback.operation)];
  if (callback.phase == Phase::enter) {
    if (group.call_depth++ == 0 && function.enter != nullptr)
      function.enter(callback.payload, function.word);
    return;
  }
  if (--group.call_depth != 0) return;
  if (function.exit != nullptr) function.exit(callback.payload);
  if (group.depth != 0) return;
  // What is left had no kernel here: it was captured into a graph, or capture is off.
  for (Known* known : group.awaiting()) {
    if (known->calls) known->calls->take();
  }
  group.size = 0;
  group.has_strangers = false;
}

}  // namespace

void watch(const Sdk& sdk, Handle context) {
  communicators = new Communicators;
  auto* all = new std::vector<const Function*>;
  functions = all;
  std::vector<Operation> wanted;
  for (const std::string_view name : sdk.names(Domain::rccl)) {
    const auto* found = std::ranges::find(kFunctions, name, &Function::name);
    if (found != kFunctions.end()) wanted.push_back(static_cast<Operation>(all->size()));
    all->push_back(found);
  }
  if (!wanted.empty()) sdk.subscribe(context, Domain::rccl, wanted, on_call);
}

void find_library() {
  const OpenLibrary library = open_loaded_like("librccl.so");
  can_query = library && find_function(library.get(), "ncclCommUserRank", query_rank) &&
              find_function(library.get(), "ncclCommCount", query_ranks);
}

std::optional<nccl::Description> take_description(std::optional<const void*> stream) noexcept {
  if (group.call_depth == 0 || group.size == 0) return std::nullopt;
  Known* only = group.size == 1 && !group.has_strangers ? group.members[0] : nullptr;
  // Each communicator of a group gets a kernel of its own, on its own stream.
  if (only == nullptr && stream &&
      std::ranges::count(group.awaiting(), *stream, &Known::stream) == 1)
    only = *std::ranges::find(group.awaiting(), *stream, &Known::stream);
  return only != nullptr && only->calls ? only->calls->take() : std::nullopt;
}

}  // namespace otel_gpu::rocm::rccl
