#include "replay/replay.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <queue>
#include <utility>

#include "base/finally.h"
#include "model/seeded_ids.h"
#include "otlp/common.h"
#include "otlp/metric_encoder.h"
#include "otlp/span_encoder.h"
#include "replay/events.h"

namespace otel_gpu::replay {
namespace {

using recording::Signal;

// As in a live run.
constexpr Nanos kRound = 200 * kMillisecond;
constexpr Nanos kTotalsPeriod = 5 * kSecond;
// A device's clock may be behind the host's. The aggregation allows for more than this.
constexpr Nanos kClockError = 100 * kMillisecond;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

// Writes every span at once, so nothing is sampled and no queue can overflow.
class SpanWriter final : public WorkSink {
 public:
  SpanWriter(std::string_view resource, recording::Writer& writer, Losses& losses)
      : resource_(resource), writer_(writer), losses_(losses) {}

  void write(const WorkReport& work) override {
    for (const otlp::SpanChunk& chunk : otlp::encode_work(work, 0)) add(chunk);
  }
  void write(const RangeReport& range) override { add(otlp::encode_range(range, 0)); }

  void flush() {
    if (count_ != 0 && !writer_.write(Signal::traces, otlp::make_request(resource_, bytes_)))
      losses_.add(Loss::export_failed, count_);
    bytes_.clear();
    count_ = 0;
  }

 private:
  void add(const otlp::SpanChunk& chunk) {
    bytes_ += chunk.bytes;
    count_ += chunk.count;
    if (bytes_.size() >= otlp::kRequestBytes) flush();
  }

  std::string_view resource_;
  recording::Writer& writer_;
  Losses& losses_;
  std::string bytes_;
  std::size_t count_ = 0;
};

class Replay {
 public:
  Replay(const Trace& trace, std::uint32_t spans_per_trace, recording::Writer& writer)
      : trace_(trace),
        writer_(writer),
        events_(trace),
        spans_(std::make_shared<SpanWriter>(trace.resource, writer, losses_)),
        aggregator_({.limits = {.spans_per_trace = spans_per_trace}, .keep_distributions = true},
                    {.monotonic = clock(), .wall = clock()}, spans_, losses_),
        encoder_(trace.rank, clock()) {
    losses_.add(Loss::invalid_time, trace.invalid_times);
    turns_.reserve(trace.operations.size());
    for (const OperationRow& row : trace.operations) {
      const Nanos time = row.launched != 0 ? row.launched : row.start;
      turns_.emplace_back(std::min(time, row.start + kClockError), &row);
    }
    std::ranges::sort(turns_);
  }

  bool run() {
    aggregator_.set_capturing(true);
    Nanos totals_due = trace_.start + kTotalsPeriod;
    // Rounds in which nothing happens are left out, as one wrong time could make them countless.
    for (Nanos next = next_time(); next != kNever; next = next_time()) {
      now_ = std::max(now_, next);
      aggregator_.begin_round();
      const Nanos until = std::min(now_ + kRound, trace_.end + 1);
      feed_before(until);
      aggregator_.end_round(until, false);
      now_ = std::min(until, trace_.end);
      if (now_ < totals_due || now_ == trace_.end) continue;
      write_totals();
      totals_due = now_ + kTotalsPeriod;
    }
    now_ = trace_.end;
    aggregator_.set_capturing(false);
    aggregator_.begin_round();
    aggregator_.end_round(trace_.end, true);
    return write_totals();
  }

 private:
  std::function<Nanos()> clock() {
    return [this] { return now_; };
  }

  [[nodiscard]] Nanos next_operation() const {
    return fed_ < turns_.size() ? turns_[fed_].first : kNever;
  }
  [[nodiscard]] Nanos next_start() const {
    return opened_ < trace_.ranges.size() ? trace_.ranges[opened_].start : kNever;
  }
  [[nodiscard]] Nanos next_end() const { return ends_.empty() ? kNever : -ends_.top().first; }
  [[nodiscard]] Nanos next_time() const {
    return std::min({next_operation(), next_start(), next_end()});
  }

  void feed_before(Nanos until) {
    for (Nanos next = next_time(); next < until; next = next_time()) {
      if (next == next_start()) {
        open_range();
      } else if (next == next_operation()) {
        add_operation(*turns_[fed_++].second, next);
      } else {
        aggregator_.add(ranges::Note{.end = next, .id = ends_.top().second});
        ends_.pop();
      }
    }
  }

  void add_operation(const OperationRow& row, Nanos time) {
    while (std::cmp_less_equal(opened_, row.range) && next_start() != kNever) open_range();
    LaunchedEvent launched = events_.of(row);
    if (row.launched != 0) launched.launch.time = time;
    // The aggregation refuses an operation that ends long after the present.
    const Nanos present = std::exchange(now_, row.end);
    aggregator_.add(std::span(&launched, 1));
    now_ = present;
  }

  void open_range() {
    const RangeRow& row = trace_.ranges[opened_];
    const RangeLabel& label = trace_.labels.at(static_cast<std::size_t>(row.label));
    // The trace id is for a step with no span around it.
    ranges::Note note{
        .parent = {.trace = new_trace_id(), .sampled = true, .range = range_id(row.parent)},
        .start = row.start,
        .number = label.step_number,
        .id = range_id(static_cast<std::int64_t>(opened_++)),
        .kind = label.kind};
    note.name_size =
        static_cast<std::uint8_t>(label.name.copy(note.name_bytes.data(), note.name_bytes.size()));
    aggregator_.add(note);
    ends_.emplace(-row.end, note.id);
  }

  bool write_totals() {
    spans_->flush();
    bool written =
        writer_.write(Signal::metrics, encoder_.encode(trace_.resource, aggregator_.snapshot({})));
    for (const std::string& request :
         encoder_.encode(trace_.resource, aggregator_.take_distributions()))
      written &= writer_.write(Signal::metrics, request);
    return written;
  }

  const Trace& trace_;
  recording::Writer& writer_;
  Nanos now_ = trace_.start;
  Losses losses_;
  Events events_;
  std::shared_ptr<SpanWriter> spans_;
  Aggregator aggregator_;
  otlp::MetricEncoder encoder_;

  std::vector<std::pair<Nanos, const OperationRow*>> turns_;  // In the order of their launches.
  std::size_t fed_ = 0;
  std::size_t opened_ = 0;
  // Negated, so that the earliest comes first, and of two that end together the inner one.
  std::priority_queue<std::pair<Nanos, RangeId>> ends_;
};

}  // namespace

bool record(const Trace& trace, std::uint32_t spans_per_trace, std::uint64_t seed,
            recording::Writer& writer) {
  seed_ids(seed);
  const Finally make_ids_random([] { seed_ids(std::nullopt); });
  return Replay(trace, spans_per_trace, writer).run();
}

}  // namespace otel_gpu::replay
