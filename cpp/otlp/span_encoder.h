#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "aggregate/open_ranges.h"
#include "aggregate/work.h"

namespace otel_gpu::otlp {

// Encoded spans, small enough for one request.
struct SpanChunk {
  std::string bytes;
  std::size_t count = 0;
  std::size_t most_links = 0;  // No span in it has more.
};

// A gpu.work span and its children. `wall_offset` turns our clock into wall time.
std::vector<SpanChunk> encode_work(const WorkReport& work, Nanos wall_offset);
SpanChunk encode_range(const RangeReport& range, Nanos wall_offset);

}  // namespace otel_gpu::otlp
