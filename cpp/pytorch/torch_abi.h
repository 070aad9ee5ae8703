#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

// The little of ATen/record_function.h that we use. tests/abi/torch_layout.cpp holds it to
// PyTorch's own header.
namespace otel_gpu::pytorch::torch {

enum Scope : std::uint8_t { kOperator = 0, kBackwardNode = 1, kScopes = 10 };

struct RecordFunction {
  std::array<std::byte, 96> before_scope;
  Scope scope;
  // The rest holds from PyTorch 2.5, in builds with the C++11 std::string.
  std::array<std::byte, 103> before_sequence;
  std::int64_t sequence;  // Of the autograd node that it may make, or that it runs; or negative.
  std::array<std::byte, 96> before_forward_thread;
  std::uint64_t forward_thread;  // Only a backward node has one.
};

struct ObserverContext;
struct NeverDeleted {
  void operator()(ObserverContext*) const noexcept {}
};
using NoContext = std::unique_ptr<ObserverContext, NeverDeleted>;

struct RecordFunctionCallback {
  NoContext (*start)(const RecordFunction&) = nullptr;
  void (*end)(const RecordFunction&, ObserverContext*) = nullptr;
  double sampling_probability = 1;
  std::array<bool, kScopes> scopes{};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
};

using CallbackHandle = std::uint64_t;

}  // namespace otel_gpu::pytorch::torch
