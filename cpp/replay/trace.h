#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/ranges.h"
#include "model/event.h"

// One process of another profiler's file, as otel_gpu/recording/foreign hands it over. Times are
// wall time. A place in one of the lists is -1 where there is none.
namespace otel_gpu::replay {

// What many operations have in common.
struct Kind {
  OperationType type = OperationType::kernel;
  std::string name;  // A kernel's symbol, or what a wait or a graph is called.
  KernelShape shape;
  Direction direction = Direction::unknown;
  std::optional<bool> pageable;
  Trigger trigger = Trigger::unknown;
  Fault fault = Fault::gpu;
  // Where the file says more of a collective than its kernel's name does.
  std::optional<CollectiveKind> collective;
  std::optional<Collective> group;
  std::string data_type;
};

// The layouts of these two are those of the arrays in foreign/activity.py.
struct OperationRow {
  Nanos start;
  Nanos end;
  Nanos launched;  // Zero if it is not known.
  std::int64_t bytes;
  std::int32_t kind;
  std::int32_t device;
  std::int32_t stream;
  std::int32_t number;  // A collective's in its sequence, or how many faults this stands for.
  std::int32_t range;
  std::int32_t site;
};

struct RangeRow {
  Nanos start;
  Nanos end;
  std::int32_t label;
  std::int32_t parent;
};

struct RangeLabel {
  std::string name;
  ranges::Kind kind = ranges::Kind::range;
  std::int64_t step_number = 0;
};

struct Operator {
  std::string name;
  std::string module;
};

struct Trace {
  std::string resource;  // Encoded.
  std::optional<std::int64_t> rank;
  bool is_amd = false;
  Nanos start = 0;
  Nanos end = 0;
  std::uint64_t invalid_times = 0;  // Operations that were left out for theirs.
  std::vector<Device> devices;
  std::vector<Kind> kinds;
  std::vector<RangeLabel> labels;
  std::vector<Operator> operators;
  std::span<const OperationRow> operations;  // In any order.
  std::span<const RangeRow> ranges;          // By their start, and each after its parent.
};

}  // namespace otel_gpu::replay
