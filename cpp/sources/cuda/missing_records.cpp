#include "sources/cuda/missing_records.h"

#include <algorithm>
#include <utility>

namespace otel_gpu::cuda {
namespace {

constexpr Nanos kLookPeriod = kSecond;
constexpr std::size_t kMaxGraphs = 1 << 16;

}  // namespace

void MissingRecords::record_arrived(const LaunchNote& note) {
  latest_recorded_ = std::max(latest_recorded_, note.launch.time);
  if (note.call != Call::graph || std::exchange(last_graph_, note.graph()) == note.graph()) return;
  if (recorded_graphs_.size() == kMaxGraphs) recorded_graphs_.clear();
  recorded_graphs_.insert(note.graph());
}

void MissingRecords::counted_already(std::uint64_t records) {
  if (records == 0) return;
  counted_already_ += records;
  looked_since_counting_ = 0;
}

bool MissingRecords::always_has_record(const LaunchNote& note) const {
  return launches_one_kernel(note.call) ||
         (note.call == Call::graph && recorded_graphs_.contains(note.graph()));
}

std::uint64_t MissingRecords::count(Nanos reported_until, bool last) {
  const Nanos time = now();
  if (time < next_look_ && !last) return 0;
  next_look_ = time + kLookPeriod;
  const std::uint64_t missing = launches_.erase_unmatched([&](LaunchNote& note, Nanos& seen) {
    if (!note.accepted && !accepted_.contains(note.correlation)) return false;
    if (seen == 0) seen = now();
    note.accepted = true;
    // Its record was written before we saw the call return, however long the call had blocked.
    if (seen >= reported_until && !last) return false;
    if (always_has_record(note)) latest_missing_ = std::max(latest_missing_, note.launch.time);
    return always_has_record(note) ||
           std::min(latest_missing_, note.launch.time) > latest_recorded_;
  });
  const std::uint64_t explained = std::min(missing, counted_already_);
  counted_already_ -= explained;
  // A graph loses many records with one launch, and the rest must not explain a later loss.
  if (looked_since_counting_ == 0) looked_since_counting_ = now();
  if (looked_since_counting_ < reported_until) counted_already_ = 0;
  return missing - explained;
}

}  // namespace otel_gpu::cuda
