#pragma once

#include <compare>
#include <cstdint>

#include "base/clock.h"

namespace otel_gpu {

using SpanId = std::uint64_t;
// Zero stands for none.
using SpanNameId = std::uint32_t;
using RangeId = std::uint32_t;
using SiteId = std::uint32_t;

inline constexpr unsigned kSpanNameBits = 28;

struct TraceId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  bool operator==(const TraceId&) const = default;
};

struct Link {
  TraceId trace;
  SpanId span = 0;
};

// The application span that was current at a launch, and the innermost range inside that. All zero
// means unattributed.
struct Parent {
  TraceId trace;
  SpanId span = 0;
  bool sampled : 1 = false;
  bool shared : 1 = false;  // The trace came from outside, so the job's other ranks may add to it.
  bool ended : 1 = false;   // The span had ended, so the work is unattributed and only links to it.
  SpanNameId name : kSpanNameBits = 0;
  RangeId range = 0;

  void set_name(SpanNameId id) noexcept { name = id & ((1U << kSpanNameBits) - 1); }
  [[nodiscard]] bool known() const noexcept { return span != 0 && !ended; }
  [[nodiscard]] Link link() const noexcept { return {.trace = trace, .span = span}; }
  bool operator==(const Parent&) const = default;
};
static_assert(sizeof(Parent) == 32, "A launch's note must fit one 64-byte slot of a ring.");

struct Launch {
  Parent parent;
  Nanos time = 0;
  SiteId site = 0;
  std::uint32_t extra = 0;  // For a source's own use.
};

// The parent of an operation that is counted in metrics, and gets no span.
inline constexpr Parent kNotSampled{.trace = {}, .span = 1};

// Whether a call launches kernels. Whoever provides steps may start a phase at such a call.
enum class Purpose : std::uint8_t { other, compute };

// Random and never zero.
SpanId new_span_id();
TraceId new_trace_id();

}  // namespace otel_gpu
