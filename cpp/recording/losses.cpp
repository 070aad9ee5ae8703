#include "recording/losses.h"

#include <algorithm>

#include "otlp/metric_writer.h"
#include "recording/requests.h"

namespace otel_gpu::recording {

void RecordingLosses::add(std::string_view reason, std::uint64_t count) {
  const auto place = std::ranges::find(kRecordingLosses, reason) - kRecordingLosses.begin();
  counts_.at(static_cast<std::size_t>(place)) += count;
}

RecordingLosses::ByReason RecordingLosses::by_reason() const {
  ByReason counts;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    if (const std::uint64_t count = counts_.at(i)) counts.emplace(kRecordingLosses.at(i), count);
  }
  return counts;
}

std::string RecordingLosses::encode(const ByReason& counts, std::string_view resource) const {
  otlp::MetricWriter out({.start = start_, .end = wall_now()}, std::nullopt);
  out.metric(metric::kRecordingDropped, otlp::kSum, [&] {
    for (const auto& [reason, count] : counts)
      out.number({.attributes = {{attribute::kReason, reason}}}, count);
  });
  std::string request;
  append_group(request, {.resource = resource, .scope = scope_named(kRecordingScopeName)},
               out.bytes());
  return request;
}

}  // namespace otel_gpu::recording
