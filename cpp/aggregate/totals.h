#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "model/event.h"

namespace otel_gpu {

struct Totals {
  std::uint64_t count = 0;
  std::uint64_t kernels = 0;
  std::uint64_t bytes = 0;
  Nanos device_time = 0;
  Nanos other_time = 0;  // Of waits, faults and host-timed collectives.
  Nanos start = std::numeric_limits<Nanos>::max();
  Nanos end = std::numeric_limits<Nanos>::min();

  static Totals of(const Event& event) {
    return {.count = event.count,
            .kernels = event.type() == OperationType::kernel ? 1U : 0U,
            .bytes = event.bytes,
            .device_time = event.on_device() ? event.duration() : 0,
            .other_time = event.on_device() ? 0 : event.duration(),
            .start = event.start,
            .end = event.end};
  }

  Totals& operator+=(const Totals& other) {
    count += other.count;
    kernels += other.kernels;
    bytes += other.bytes;
    device_time += other.device_time;
    other_time += other.other_time;
    start = std::min(start, other.start);
    end = std::max(end, other.end);
    return *this;
  }
};

}  // namespace otel_gpu
