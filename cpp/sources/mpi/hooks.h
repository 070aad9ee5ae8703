#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "base/imports.h"
#include "sources/mpi/lineage.h"
#include "sources/mpi/mpi_source.h"
#include "sources/mpi/payloads.h"

namespace otel_gpu::mpi {

// A function's name as a template argument, so that each function has its own wrapper.
template <std::size_t Length>
struct FunctionName {
  constexpr FunctionName(const char (&name)[Length]) { std::copy_n(name, Length, text.begin()); }
  std::array<char, Length> text{};
};

template <FunctionName Name, class Signature, auto Wrap>
struct Hook;

template <FunctionName Name, class... Arguments, auto Wrap>
struct Hook<Name, int(Arguments...), Wrap> {
  static inline int (*next)(Arguments...) = nullptr;
  static int call(Arguments... arguments) {
    return Wrap([&] { return next(arguments...); }, arguments...);
  }
};

// Our versions of the functions that a library has.
template <class Abi>
class Hooks {
 public:
  explicit Hooks(void* library) : library_(library) {
    add_collectives<int, int>("");
    add_collectives<LargeCount, Address>("_c");
    add_constructors();
  }

  [[nodiscard]] const Replacements& replacements() const { return replacements_; }

 private:
  using Handle = Abi::Handle;
  using Ids = Lineage<Abi>;

  template <class... Arguments>
  static auto last(Arguments... arguments) {
    return std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
  }

  template <CollectiveKind Kind, auto Measure>
  static constexpr auto kCollective = [](auto forward, auto... arguments) {
    Communicators::Entry* entry = Ids::find(last(arguments...));
    if (entry == nullptr) return forward();
    Communicator& communicator = entry->communicator;
    const std::uint64_t sequence = communicator.calls[index_of(Kind)]++;
    MpiSource* source = MpiSource::capturing();
    const int status =
        source != nullptr
            ? source->trace(*entry, Kind, sequence, Measure(communicator, arguments...), forward)
            : forward();
    // The other ranks may or may not have counted a call that failed here.
    if (status != kSuccess) communicator.in_step = false;
    return status;
  };

  static constexpr auto kChild = [](auto forward, Handle parent, auto... rest) {
    return Ids::create_child(parent, last(rest...), forward);
  };

  static constexpr auto kInter = [](auto forward, Handle local, auto... rest) {
    return Ids::create_inter(local, last(rest...), forward);
  };

  static constexpr auto kGroup = [](auto forward, Handle parent, Handle, int tag, Handle* child) {
    const int status = forward();
    if (status == kSuccess) Ids::group_created(parent, tag, *child);
    return status;
  };

  template <FunctionName Name, class Signature, auto Wrap>
  void add(const char* suffix = "") {
    using Ours = Hook<Name, Signature, Wrap>;
    const std::string name = std::string("MPI_") + Name.text.data() + suffix;
    Ours::next = reinterpret_cast<Signature*>(dlsym(library_, name.c_str()));
    if (Ours::next != nullptr) replacements_[name] = reinterpret_cast<void*>(Ours::call);
  }

  template <class Count, class Offset>
  void add_collectives(const char* suffix) {
    using Api = Signatures<Handle, Count, Offset>;
    using Of = Payloads<Abi, Count, Offset>;
    using enum CollectiveKind;
    if constexpr (std::is_same_v<Count, int>)
      add<"Barrier", typename Api::Barrier, kCollective<barrier, Of::barrier>>();
    add<"Bcast", typename Api::Bcast, kCollective<broadcast, Of::bcast>>(suffix);
    add<"Reduce", typename Api::Reduce, kCollective<reduce, Of::reduce>>(suffix);
    add<"Allreduce", typename Api::Allreduce, kCollective<all_reduce, Of::allreduce>>(suffix);
    add<"Scan", typename Api::Allreduce, kCollective<scan, Of::allreduce>>(suffix);
    add<"Exscan", typename Api::Allreduce, kCollective<scan, Of::allreduce>>(suffix);
    add<"Gather", typename Api::Gather, kCollective<gather, Of::gather>>(suffix);
    add<"Gatherv", typename Api::Gatherv, kCollective<gather, Of::gatherv>>(suffix);
    add<"Scatter", typename Api::Gather, kCollective<scatter, Of::scatter>>(suffix);
    add<"Scatterv", typename Api::Scatterv, kCollective<scatter, Of::scatterv>>(suffix);
    add<"Allgather", typename Api::Allgather, kCollective<all_gather, Of::allgather>>(suffix);
    add<"Allgatherv", typename Api::Allgatherv, kCollective<all_gather, Of::allgatherv>>(suffix);
    add<"Alltoall", typename Api::Allgather, kCollective<all_to_all, Of::alltoall>>(suffix);
    add<"Alltoallv", typename Api::Alltoallv, kCollective<all_to_all, Of::alltoallv>>(suffix);
    add<"Alltoallw", typename Api::Alltoallw, kCollective<all_to_all, Of::alltoallw>>(suffix);
    add<"Reduce_scatter", typename Api::ReduceScatter,
        kCollective<reduce_scatter, Of::reduce_scatter>>(suffix);
    add<"Reduce_scatter_block", typename Api::Allreduce,
        kCollective<reduce_scatter, Of::reduce_scatter_block>>(suffix);
  }

  void add_constructors() {
    using Api = Signatures<Handle>;
    add<"Comm_dup", typename Api::GetHandle, kChild>();
    add<"Comm_dup_with_info", typename Api::CommCreate, kChild>();
    add<"Comm_create", typename Api::CommCreate, kChild>();
    add<"Comm_split", typename Api::CommSplit, kChild>();
    add<"Comm_split_type", typename Api::CommSplitType, kChild>();
    add<"Cart_create", typename Api::CartCreate, kChild>();
    add<"Cart_sub", typename Api::CartSub, kChild>();
    add<"Graph_create", typename Api::CartCreate, kChild>();
    add<"Dist_graph_create", typename Api::DistGraphCreate, kChild>();
    add<"Dist_graph_create_adjacent", typename Api::DistGraphCreateAdjacent, kChild>();
    add<"Intercomm_merge", typename Api::IntercommMerge, kChild>();
    add<"Intercomm_create", typename Api::IntercommCreate, kInter>();
    add<"Comm_create_group", typename Api::CommCreateGroup, kGroup>();
  }

  void* library_;
  Replacements replacements_;
};

}  // namespace otel_gpu::mpi
