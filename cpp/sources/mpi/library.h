#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "base/imports.h"
#include "sources/mpi/abi.h"

namespace otel_gpu::mpi {

// What we ask of the program's MPI library. None of it communicates.
template <class Abi>
struct Library {
  using Handle = Abi::Handle;
  using Api = Signatures<Handle>;

  // Throws if anything is missing.
  void bind(void* library) {
    const auto function = [&](auto& pointer, const char* name) {
      require_function(library, name, pointer);
    };
    const auto handle = [&](const Predefined& predefined) -> Handle {
      if constexpr (std::is_pointer_v<Handle>) {
        // An executable that links Open MPI has its own copies, and those are the ones in use.
        void* global = dlsym(RTLD_DEFAULT, predefined.symbol);
        if (global == nullptr) function(global, predefined.symbol);
        return global;
      } else {
        return predefined.number;
      }
    };
    function(initialized, "PMPI_Initialized");
    function(finalized, "PMPI_Finalized");
    function(comm_rank, "PMPI_Comm_rank");
    function(comm_size, "PMPI_Comm_size");
    function(comm_test_inter, "PMPI_Comm_test_inter");
    function(comm_remote_size, "PMPI_Comm_remote_size");
    function(comm_group, "PMPI_Comm_group");
    function(comm_remote_group, "PMPI_Comm_remote_group");
    function(comm_create_keyval, "PMPI_Comm_create_keyval");
    function(comm_set_attr, "PMPI_Comm_set_attr");
    function(group_translate_ranks, "PMPI_Group_translate_ranks");
    function(group_free, "PMPI_Group_free");
    function(type_size, "PMPI_Type_size_x");
    world = handle(kWorld);
    self = handle(kSelf);
    no_communicator = handle(kNoCommunicator);
    no_type = handle(kNoType);
    std::ranges::transform(kDataTypes, data_types.begin(), handle, &DataType::handle);
  }

  static bool is(GetState* state) {
    int answer = 0;
    return state(&answer) == kSuccess && answer != 0;
  }

  GetState* initialized;
  GetState* finalized;
  Api::GetNumber* comm_rank;
  Api::GetNumber* comm_size;
  Api::GetNumber* comm_test_inter;
  Api::GetNumber* comm_remote_size;
  Api::GetHandle* comm_group;
  Api::GetHandle* comm_remote_group;
  Api::CommCreateKeyval* comm_create_keyval;
  Api::CommSetAttr* comm_set_attr;
  Api::GroupTranslateRanks* group_translate_ranks;
  Api::GroupFree* group_free;
  Api::TypeSize* type_size;
  Handle world;
  Handle self;
  Handle no_communicator;
  Handle no_type;
  std::array<Handle, kDataTypes.size()> data_types;
};

template <class Abi>
inline Library<Abi> library{};

}  // namespace otel_gpu::mpi
