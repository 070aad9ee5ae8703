#pragma once

#include <cstdint>
#include <unordered_set>

#include "sources/cuda/accepted_launches.h"
#include "sources/cuda/launch_table.h"

namespace otel_gpu::cuda {

// Counts the launches that CUPTI left without a record. For the tracer thread only.
//
// A kernel always has one, and so does a graph that had one before. A copy, a fill or another graph
// may be empty, so those count only while the others go missing too.
class MissingRecords {
 public:
  MissingRecords(LaunchTable& launches, const AcceptedLaunches& accepted)
      : launches_(launches), accepted_(accepted) {}

  void record_arrived(const LaunchNote& note);
  // So that records which were lost for a known reason do not count twice.
  void counted_already(std::uint64_t records);
  // Returns how many more are missing. Unless this is the `last` call, it looks once a second.
  std::uint64_t count(Nanos reported_until, bool last);

 private:
  [[nodiscard]] bool always_has_record(const LaunchNote& note) const;

  LaunchTable& launches_;
  const AcceptedLaunches& accepted_;
  std::unordered_set<std::uint32_t> recorded_graphs_;
  std::uint32_t last_graph_ = 0;
  // The times of launches.
  Nanos latest_recorded_ = 0;
  Nanos latest_missing_ = 0;
  std::uint64_t counted_already_ = 0;
  Nanos looked_since_counting_ = 0;  // When we first looked after that last grew.
  Nanos next_look_ = 0;
};

}  // namespace otel_gpu::cuda
