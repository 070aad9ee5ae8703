// Holds our declarations to the real mpi.h, and is compiled once with each library's.

#include <mpi.h>

#include <string_view>
#include <type_traits>

#include "sources/mpi/abi.h"

using namespace otel_gpu::mpi;

#ifdef OPEN_MPI
using Abi = OpenMpi;
#else
using Abi = Mpich;
#endif

// Their type, with each of Open MPI's handles as a plain pointer.
template <class Type>
struct Plain : std::type_identity<Type> {};
template <class Type>
  requires std::is_class_v<Type>
struct Plain<Type> : std::type_identity<void> {};
template <class Type>
struct Plain<Type*> : std::type_identity<typename Plain<Type>::type*> {};
template <class Type>
struct Plain<const Type> : std::type_identity<const typename Plain<Type>::type> {};
template <class... Arguments>
struct Plain<int(Arguments...)> : std::type_identity<int(typename Plain<Arguments>::type...)> {};

#define SAME(name, ...) \
  static_assert(std::is_same_v<Plain<decltype(MPI_##name)>::type, __VA_ARGS__>)

using Api = Signatures<Abi::Handle>;

#if MPI_VERSION >= 4
#define COLLECTIVE(name, Ours) \
  SAME(name, Api::Ours);       \
  SAME(name##_c, Signatures<Abi::Handle, LargeCount, Address>::Ours)
#else
#define COLLECTIVE(name, Ours) SAME(name, Api::Ours)
#endif

SAME(Barrier, Api::Barrier);
COLLECTIVE(Bcast, Bcast);
COLLECTIVE(Reduce, Reduce);
COLLECTIVE(Allreduce, Allreduce);
COLLECTIVE(Scan, Allreduce);
COLLECTIVE(Exscan, Allreduce);
COLLECTIVE(Gather, Gather);
COLLECTIVE(Gatherv, Gatherv);
COLLECTIVE(Scatter, Gather);
COLLECTIVE(Scatterv, Scatterv);
COLLECTIVE(Allgather, Allgather);
COLLECTIVE(Allgatherv, Allgatherv);
COLLECTIVE(Alltoall, Allgather);
COLLECTIVE(Alltoallv, Alltoallv);
COLLECTIVE(Alltoallw, Alltoallw);
COLLECTIVE(Reduce_scatter, ReduceScatter);
COLLECTIVE(Reduce_scatter_block, Allreduce);

SAME(Comm_dup, Api::GetHandle);
SAME(Comm_dup_with_info, Api::CommCreate);
SAME(Comm_create, Api::CommCreate);
SAME(Comm_create_group, Api::CommCreateGroup);
SAME(Comm_split, Api::CommSplit);
SAME(Comm_split_type, Api::CommSplitType);
SAME(Cart_create, Api::CartCreate);
SAME(Cart_sub, Api::CartSub);
SAME(Graph_create, Api::CartCreate);
SAME(Dist_graph_create, Api::DistGraphCreate);
SAME(Dist_graph_create_adjacent, Api::DistGraphCreateAdjacent);
SAME(Intercomm_create, Api::IntercommCreate);
SAME(Intercomm_merge, Api::IntercommMerge);

SAME(Get_library_version, GetLibraryVersion);
SAME(Initialized, GetState);
SAME(Finalized, GetState);
SAME(Comm_rank, Api::GetNumber);
SAME(Comm_size, Api::GetNumber);
SAME(Comm_test_inter, Api::GetNumber);
SAME(Comm_remote_size, Api::GetNumber);
SAME(Comm_group, Api::GetHandle);
SAME(Comm_remote_group, Api::GetHandle);
SAME(Comm_create_keyval, Api::CommCreateKeyval);
SAME(Comm_set_attr, Api::CommSetAttr);
SAME(Group_translate_ranks, Api::GroupTranslateRanks);
SAME(Group_free, Api::GroupFree);
SAME(Type_size_x, Api::TypeSize);
#if MPI_VERSION >= 5
SAME(Abi_get_version, AbiGetVersion);
#endif

static_assert(kSuccess == MPI_SUCCESS);
static_assert(kUndefined == MPI_UNDEFINED);
static_assert(kMaxVersionLength >= MPI_MAX_LIBRARY_VERSION_STRING);
static_assert(Abi::kNoProcess == MPI_PROC_NULL);
static_assert(Abi::kRoot == MPI_ROOT);

// MPI_IN_PLACE is no constant expression: tests/sources/test_mpi.py covers it.
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) std::string_view(#global)
#define PREDEFINED(ours, theirs) static_assert((ours).symbol == (theirs))
#else
#define PREDEFINED(ours, theirs) static_assert((ours).number == (theirs))
#endif

PREDEFINED(kWorld, MPI_COMM_WORLD);
PREDEFINED(kSelf, MPI_COMM_SELF);
PREDEFINED(kNoCommunicator, MPI_COMM_NULL);
PREDEFINED(kNoType, MPI_DATATYPE_NULL);
PREDEFINED(kDataTypes[0].handle, MPI_FLOAT);
PREDEFINED(kDataTypes[1].handle, MPI_DOUBLE);
PREDEFINED(kDataTypes[2].handle, MPI_BYTE);
PREDEFINED(kDataTypes[3].handle, MPI_INT);
PREDEFINED(kDataTypes[4].handle, MPI_LONG);
PREDEFINED(kDataTypes[5].handle, MPI_LONG_LONG);
PREDEFINED(kDataTypes[6].handle, MPI_SIGNED_CHAR);
PREDEFINED(kDataTypes[7].handle, MPI_UNSIGNED_CHAR);
PREDEFINED(kDataTypes[8].handle, MPI_UNSIGNED);
PREDEFINED(kDataTypes[9].handle, MPI_UNSIGNED_LONG);
PREDEFINED(kDataTypes[10].handle, MPI_INT8_T);
PREDEFINED(kDataTypes[11].handle, MPI_INT32_T);
PREDEFINED(kDataTypes[12].handle, MPI_INT64_T);
PREDEFINED(kDataTypes[13].handle, MPI_UINT8_T);
PREDEFINED(kDataTypes[14].handle, MPI_UINT32_T);
PREDEFINED(kDataTypes[15].handle, MPI_UINT64_T);
