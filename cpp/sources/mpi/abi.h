// The parts of mpi.h that we use. tests/abi/mpi_layout.cpp holds them to the real headers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace otel_gpu::mpi {

inline constexpr int kSuccess = 0;
inline constexpr int kUndefined = -32766;
inline constexpr int kMaxVersionLength = 8192;

using LargeCount = long long;
using Address = long;

// A predefined handle: a number in MPICH, the address of a symbol in Open MPI.
struct Predefined {
  int number;
  const char* symbol;
};
inline constexpr Predefined kWorld{0x44000000, "ompi_mpi_comm_world"};
inline constexpr Predefined kSelf{0x44000001, "ompi_mpi_comm_self"};
inline constexpr Predefined kNoCommunicator{0x04000000, "ompi_mpi_comm_null"};
inline constexpr Predefined kNoType{0x0c000000, "ompi_mpi_datatype_null"};

struct DataType {
  Predefined handle;
  std::string_view name;  // As for NCCL.
};
inline constexpr auto kDataTypes = std::to_array<DataType>({
    {{0x4c00040a, "ompi_mpi_float"}, "float32"},
    {{0x4c00080b, "ompi_mpi_double"}, "float64"},
    {{0x4c00010d, "ompi_mpi_byte"}, "uint8"},
    {{0x4c000405, "ompi_mpi_int"}, "int32"},
    {{0x4c000807, "ompi_mpi_long"}, "int64"},
    {{0x4c000809, "ompi_mpi_long_long_int"}, "int64"},
    {{0x4c000118, "ompi_mpi_signed_char"}, "int8"},
    {{0x4c000102, "ompi_mpi_unsigned_char"}, "uint8"},
    {{0x4c000406, "ompi_mpi_unsigned"}, "uint32"},
    {{0x4c000808, "ompi_mpi_unsigned_long"}, "uint64"},
    {{0x4c000137, "ompi_mpi_int8_t"}, "int8"},
    {{0x4c000439, "ompi_mpi_int32_t"}, "int32"},
    {{0x4c00083a, "ompi_mpi_int64_t"}, "int64"},
    {{0x4c00013b, "ompi_mpi_uint8_t"}, "uint8"},
    {{0x4c00043d, "ompi_mpi_uint32_t"}, "uint32"},
    {{0x4c00083e, "ompi_mpi_uint64_t"}, "uint64"},
});

struct Mpich {
  using Handle = int;
  static constexpr std::intptr_t kInPlace = -1;
  static constexpr int kNoProcess = -1;
  static constexpr int kRoot = -3;
};

struct OpenMpi {
  using Handle = void*;
  static constexpr std::intptr_t kInPlace = 1;
  static constexpr int kNoProcess = -2;
  static constexpr int kRoot = -4;
};

using GetLibraryVersion = int(char*, int*);
using AbiGetVersion = int(int*, int*);
using GetState = int(int*);

// The _c variants take LargeCount and Address.
template <class Handle, class Count = int, class Offset = int>
struct Signatures {
  using In = const void*;
  using Counts = const Count*;
  using Offsets = const Offset*;
  using Ints = const int*;

  using Barrier = int(Handle);
  using Bcast = int(void*, Count, Handle, int, Handle);
  using Reduce = int(In, void*, Count, Handle, Handle, int, Handle);
  using Allreduce = int(In, void*, Count, Handle, Handle, Handle);
  using ReduceScatter = int(In, void*, Counts, Handle, Handle, Handle);
  using Gather = int(In, Count, Handle, void*, Count, Handle, int, Handle);
  using Gatherv = int(In, Count, Handle, void*, Counts, Offsets, Handle, int, Handle);
  using Scatterv = int(In, Counts, Offsets, Handle, void*, Count, Handle, int, Handle);
  using Allgather = int(In, Count, Handle, void*, Count, Handle, Handle);
  using Allgatherv = int(In, Count, Handle, void*, Counts, Offsets, Handle, Handle);
  using Alltoallv = int(In, Counts, Offsets, Handle, void*, Counts, Offsets, Handle, Handle);
  using Alltoallw = int(In, Counts, Offsets, const Handle*, void*, Counts, Offsets, const Handle*,
                        Handle);

  using GetHandle = int(Handle, Handle*);
  using CommCreate = int(Handle, Handle, Handle*);
  using CommCreateGroup = int(Handle, Handle, int, Handle*);
  using CommSplit = int(Handle, int, int, Handle*);
  using CommSplitType = int(Handle, int, int, Handle, Handle*);
  using CartCreate = int(Handle, int, Ints, Ints, int, Handle*);
  using CartSub = int(Handle, Ints, Handle*);
  using DistGraphCreate = int(Handle, int, Ints, Ints, Ints, Ints, Handle, int, Handle*);
  using DistGraphCreateAdjacent = int(Handle, int, Ints, Ints, int, Ints, Ints, Handle, int,
                                      Handle*);
  using IntercommCreate = int(Handle, int, Handle, int, int, Handle*);
  using IntercommMerge = int(Handle, int, Handle*);

  using GetNumber = int(Handle, int*);
  using TypeSize = int(Handle, LargeCount*);
  using GroupTranslateRanks = int(Handle, int, Ints, Handle, int*);
  using GroupFree = int(Handle*);
  using CopyAttribute = int(Handle, int, void*, void*, void*, int*);
  using DeleteAttribute = int(Handle, int, void*, void*);
  using CommCreateKeyval = int(CopyAttribute*, DeleteAttribute*, int*, void*);
  using CommSetAttr = int(Handle, int, void*);
};

}  // namespace otel_gpu::mpi
