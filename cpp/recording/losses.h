#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/api.h"
#include "base/clock.h"
#include "model/event.h"
#include "model/schema.h"

namespace otel_gpu::recording {

// What one process's recording lacks. It has no lock, so a thread that holds the GIL never waits
// for the disk.
class OTEL_GPU_API RecordingLosses {
 public:
  using ByReason = std::map<std::string, std::uint64_t>;

  void add(RecordingLoss reason, std::uint64_t count) { counts_.at(index_of(reason)) += count; }
  void add(std::string_view reason, std::uint64_t count);

  // Without the reasons that have no count.
  [[nodiscard]] ByReason by_reason() const;
  // As a request of metrics.
  [[nodiscard]] std::string encode(const ByReason& counts, std::string_view resource) const;

 private:
  const Nanos start_ = wall_now();
  std::array<std::atomic<std::uint64_t>, kRecordingLosses.size()> counts_{};
};

}  // namespace otel_gpu::recording
