#include "counters/stalls.h"

#include <algorithm>

#include "base/text.h"
#include "counters/largest.h"
#include "model/schema.h"

namespace otel_gpu::counters {
namespace {

constexpr std::uint64_t kFewestSamples = 100;
constexpr std::size_t kKeptLines = 256;
constexpr std::size_t kReportedLines = 5;
constexpr std::size_t kMaxTextBytes = 256;

// NVIDIA's reasons, then Intel's.
constexpr auto kCategories = std::to_array<std::pair<std::string_view, Stall>>({
    {"long_scoreboard", Stall::memory},
    {"short_scoreboard", Stall::memory},
    {"lg_throttle", Stall::memory},
    {"mio_throttle", Stall::memory},
    {"tex_throttle", Stall::memory},
    {"imc_miss", Stall::memory},
    {"drain", Stall::memory},
    {"math_pipe_throttle", Stall::compute},
    {"wait", Stall::compute},
    {"gmma", Stall::compute},
    {"not_selected", Stall::compute},
    {"dispatch_stall", Stall::compute},
    {"barrier", Stall::synchronization},
    {"membar", Stall::synchronization},
    {"warpgroup_arrive", Stall::synchronization},
    {"sleeping", Stall::synchronization},
    {"selected", Stall::none},
    {"SbidStall", Stall::memory},
    {"SendStall", Stall::memory},
    {"PipeStall", Stall::compute},
    {"DistStall", Stall::compute},
    {"SyncStall", Stall::synchronization},
    {"Active", Stall::none},
});

Stall category_of(std::string_view reason) {
  for (const auto& [known, category] : kCategories) {
    if (known == reason) return category;
  }
  return Stall::other;
}

}  // namespace

void Stalls::add(const StallSamples& samples) {
  const Stall category = category_of(samples.reason);
  total_ += samples.count;
  categories_[index_of(category)] += samples.count;
  reasons_[exportable(samples.reason, kMaxTextBytes)] += samples.count;
  if (samples.line == 0 || category == Stall::none) return;
  lines_[{exportable(samples.file, kMaxTextBytes), samples.line, category}] += samples.count;
  if (lines_.size() > kKeptLines)
    lines_.erase(std::ranges::min_element(lines_, {}, [](auto& line) { return line.second; }));
}

void Stalls::read(Readings& readings) const {
  if (total_ < kFewestSamples) return;
  using namespace attribute;
  std::size_t category = 0;
  for (const std::string_view key : {kStallMemory, kStallCompute, kStallSync, kStallOther}) {
    readings.push_back(
        {key, static_cast<double>(categories_[category++]) / static_cast<double>(total_)});
  }
}

void Stalls::report(const Device* device, std::string_view kernel, Snapshot& snapshot) const {
  for (const auto& [reason, count] : reasons_) {
    snapshot.reasons.push_back({.device = device,
                                .kernel = std::string(kernel),
                                .category = kStalls[index_of(category_of(reason))],
                                .reason = reason,
                                .samples = count});
  }
  for (const auto* entry : largest(lines_, kReportedLines)) {
    const auto& [file, line, category] = entry->first;
    snapshot.lines.push_back({.device = device,
                              .kernel = std::string(kernel),
                              .category = kStalls[index_of(category)],
                              .file = file,
                              .line = line,
                              .samples = entry->second});
  }
}

}  // namespace otel_gpu::counters
