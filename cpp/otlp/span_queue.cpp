#include "otlp/span_queue.h"

#include <algorithm>
#include <utility>

#include "otlp/common.h"

namespace otel_gpu::otlp {

void SpanQueue::write(const WorkReport& work) {
  enqueue(encode_work(work, wall_offset_.measure(wall_now)), work.trace, work.undecided);
}

void SpanQueue::write(const RangeReport& range) {
  enqueue({encode_range(range, wall_offset_.measure(wall_now))}, range.trace, range.undecided);
}

void SpanQueue::enqueue(std::vector<SpanChunk> chunks, TraceId trace, bool undecided) {
  Entry entry{.chunks = std::move(chunks), .undecided = {}};
  if (undecided) entry.undecided = trace;

  const std::scoped_lock lock(mutex_);
  if (bytes_ >= max_bytes_) {
    for (const SpanChunk& chunk : entry.chunks) losses_.add(Loss::queue_full, chunk.count);
    return;
  }
  for (const SpanChunk& chunk : entry.chunks) bytes_ += chunk.bytes.size();
  entries_.push_back(std::move(entry));
}

bool SpanQueue::is_sampled(TraceId trace, const Sampler& sample) {
  constexpr std::size_t kDecisionsPerGeneration = 16'384;
  if (const auto found = decisions_.find(trace.low); found != decisions_.end())
    return found->second;
  const auto old = older_decisions_.find(trace.low);
  const bool sampled = old != older_decisions_.end() ? old->second : sample(trace);
  if (decisions_.size() == kDecisionsPerGeneration)
    older_decisions_ = std::exchange(decisions_, {});
  return decisions_[trace.low] = sampled;
}

std::vector<Request> SpanQueue::take(std::string_view resource, const Sampler& sample) {
  std::unique_lock lock(mutex_);
  std::deque<Entry> entries = std::exchange(entries_, {});
  bytes_ = 0;
  lock.unlock();

  std::vector<Request> requests;
  SpanChunk merged;
  const auto finish_request = [&] {
    requests.push_back({.bytes = make_request(resource, merged.bytes),
                        .count = merged.count,
                        .most_links = merged.most_links});
    merged.bytes.clear();
    merged.count = merged.most_links = 0;
  };
  for (; !entries.empty(); entries.pop_front()) {
    const Entry& entry = entries.front();
    if (entry.undecided && !is_sampled(*entry.undecided, sample)) continue;
    for (const SpanChunk& chunk : entry.chunks) {
      merged.bytes += chunk.bytes;
      merged.count += chunk.count;
      merged.most_links = std::max(merged.most_links, chunk.most_links);
      if (merged.bytes.size() >= kRequestBytes) finish_request();
    }
  }
  if (merged.count != 0) finish_request();
  return requests;
}

}  // namespace otel_gpu::otlp
