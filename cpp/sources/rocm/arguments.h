#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "sources/rocm/abi.h"

// The arguments of HIP, RCCL and ROCTx calls, as rocprofiler-sdk hands them to a callback.
// Each field that we read needs a row in tests/abi/rocm_layout.cpp.
namespace otel_gpu::rocm {

// A call's payload is its own size, the arguments, and the result.
template <class Arguments>
const Arguments& arguments_in(const void* payload) {
  return *reinterpret_cast<const Arguments*>(static_cast<const std::uint64_t*>(payload) + 1);
}

// Of RCCL and ROCTx. Found from the end, since the room for arguments may grow with any release.
template <class Result>
Result result_in(const void* payload) {
  const auto* words = static_cast<const std::uint64_t*>(payload);
  Result result;
  const std::size_t count = words[0] / sizeof *words;
  std::memcpy(&result, &words[count - 1], sizeof result);
  return result;
}

struct HipCopy {
  void* to;
  const void* from;
  std::size_t bytes;
  std::uint32_t kind;  // Not where the function's name says the direction.
};
inline constexpr std::uint32_t kHostToHost = 0, kHostToDevice = 1, kDeviceToHost = 2,
                               kDeviceToDevice = 3;

struct HipPeerCopy {
  void* to;
  int to_device;
  const void* from;
  int from_device;
  std::size_t bytes;
};

struct HipFill {
  void* to;
  int value;
  std::size_t count;
};

struct HipLaunch {
  const void* function;
  Dim3 grid;
  Dim3 block;
  void** arguments;
  std::size_t shared_memory;
  const void* stream;
};

// Every collective has a count, a data type, and in the end a communicator and a stream.
template <std::size_t Buffers, std::size_t Integers>
struct RcclCall {
  std::array<const void*, Buffers> buffers;
  std::size_t count;
  std::array<int, Integers> integers;  // The data type first.
  const void* communicator;
  const void* stream;
};
using RcclCollective = RcclCall<2, 2>;
using RcclReduce = RcclCall<2, 3>;
using RcclMessage = RcclCall<1, 2>;

struct RcclAllToAllv {
  const void* from;
  const std::size_t* sent;
  const std::size_t* sent_offsets;
  void* to;
  const std::size_t* received;
  const std::size_t* received_offsets;
  int data_type;
  const void* communicator;
  const void* stream;
};

struct RcclInitRank {
  const void** made;
  int ranks;
  std::array<char, 128> unique_id;
  int rank;
};

struct RcclInitAll {
  const void** made;
  int ranks;
};

struct RcclSplit {
  const void* parent;
  int color;
  int key;
  const void** made;
};

inline constexpr int kRcclInProgress = 7;
inline constexpr auto kRcclTypes = std::to_array<std::string_view>(
    {"ncclInt8", "ncclUint8", "ncclInt32", "ncclUint32", "ncclInt64", "ncclUint64", "ncclFloat16",
     "ncclFloat32", "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2"});

}  // namespace otel_gpu::rocm
