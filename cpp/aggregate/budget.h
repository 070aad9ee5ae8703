#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "model/parent.h"

namespace otel_gpu {

struct Limits {
  std::uint32_t spans_per_trace = 0;  // Zero lifts every limit.
  std::uint32_t world_size = 1;
};

// What this process may still add to one trace.
struct Allowance {
  std::size_t spans = 0;    // Spans of any kind but gpu.work,
  std::size_t singles = 0;  // of which this many may go to the first operations, one by one,
  std::size_t ranges = 0;   // and this many to ranges.
  std::size_t works = 0;
  Nanos opened = 0;
};

// Decides how many operations get a span. It never affects what is counted.
class Budget {
 public:
  explicit Budget(Limits limits) : limits_(limits) {}

  void advance(Nanos time);

  // Room for one more gpu.work span in the parent's trace, or null if that trace is full.
  std::shared_ptr<Allowance> join(const Parent& parent);
  [[nodiscard]] std::shared_ptr<Allowance> fresh(std::uint32_t sharers = 1) const;

  // A trace that has run for long and has no room left gives each later range a new trace.
  enum class Room : std::uint8_t { granted, none, in_new_trace };
  Room take_range(const Parent& parent);
  [[nodiscard]] bool has_rate_for_range() const;
  void spend_rate() { --tokens_; }

  bool take_single(Allowance& allowance);
  // Grants up to `wanted` spans for the slowest operations and roll-ups of a closing gpu.work.
  std::size_t take_closing(Allowance& allowance, std::size_t wanted);

 private:
  struct HashTrace {
    std::size_t operator()(const TraceId& trace) const noexcept { return trace.high ^ trace.low; }
  };
  using Traces = std::unordered_map<TraceId, std::shared_ptr<Allowance>, HashTrace>;

  const std::shared_ptr<Allowance>& allowance_of(const Parent& parent);
  [[nodiscard]] bool unlimited() const { return limits_.spans_per_trace == 0; }

  static constexpr double kSpansPerSecond = 2000;

  Limits limits_;
  Nanos time_ = 0;
  double tokens_ = kSpansPerSecond;
  // Two generations: a trace is forgotten only after many others were used since, not by age.
  Traces recent_;
  Traces older_;
};

}  // namespace otel_gpu
