#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "aggregate/aggregator.h"
#include "base/api.h"
#include "otlp/span_encoder.h"

namespace otel_gpu::otlp {

struct Request {
  std::string bytes;
  std::size_t count = 0;       // Spans, which is what is lost if it cannot be delivered.
  std::size_t most_links = 0;  // No span in it has more.
};

// Holds encoded spans between the tracer thread and whoever sends them.
class OTEL_GPU_API SpanQueue final : public WorkSink {
 public:
  using Sampler = std::function<bool(TraceId)>;

  SpanQueue(std::uint32_t spans_per_trace, Losses& losses)
      : max_bytes_(spans_per_trace != 0 ? 32 << 20 : 1 << 30), losses_(losses) {}

  [[nodiscard]] std::size_t max_bytes() const { return max_bytes_; }

  void write(const WorkReport& work) override;
  void write(const RangeReport& range) override;

  // Empties the queue into export requests. `sample` decides on the traces that we started.
  std::vector<Request> take(std::string_view resource, const Sampler& sample);

 private:
  struct Entry {
    std::vector<SpanChunk> chunks;
    std::optional<TraceId> undecided;
  };

  void enqueue(std::vector<SpanChunk> chunks, TraceId trace, bool undecided);
  bool is_sampled(TraceId trace, const Sampler& sample);

  std::size_t max_bytes_;
  Losses& losses_;
  ClockOffset wall_offset_;
  // A trace comes in several pieces, and a sampler need not answer the same twice.
  std::unordered_map<std::uint64_t, bool> decisions_;
  std::unordered_map<std::uint64_t, bool> older_decisions_;

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace otel_gpu::otlp
