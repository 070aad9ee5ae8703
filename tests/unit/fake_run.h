#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/aggregator.h"
#include "model/names.h"

namespace otel_gpu {

using Counts = std::vector<std::uint64_t>;
using Texts = std::vector<std::string>;

// "k0", "k1" and so on.
Texts numbered(const std::string& prefix, int count);

// The spans under a gpu.work, and how many operations they stand for.
std::size_t children_of(const WorkReport& work);
std::uint64_t count_in_children(const WorkReport& work);

// An Aggregator with a clock that moves only when a test says so, and all that it has written.
class FakeRun {
 public:
  static constexpr Nanos kRound = 200 * kMillisecond;
  static constexpr Nanos kWallOffset = 1'700'000'000 * kSecond;

  explicit FakeRun(const AggregatorOptions& options,
                   std::unique_ptr<HardwareCounters> counters = nullptr);
  explicit FakeRun(std::uint32_t spans_per_trace = 1000);

  // A sampled span, at the root of a new trace unless there is one `around` it.
  static Parent span(std::string_view name, const Parent& around = {});
  void end(const Parent& span) { aggregator.span_ended(span.span, time); }
  // Returns the parent of the launches inside it.
  Parent start_range(std::string_view name, Parent around = {},
                     ranges::Kind kind = ranges::Kind::range);
  void end_range(const Parent& inside);

  // An operation on the first device that starts now.
  Event event(const Name* name, Nanos duration);
  Event kernel_event(const std::string& name, Nanos duration);
  void add(const Event& event, const Parent& parent);
  // These two move the clock past their kernels. The many last a nanosecond each, take the names in
  // turn, and are added in bulk.
  void kernel(const Parent& parent, const std::string& name = "kernel", Nanos duration = 1000);
  void kernels(const Parent& parent, std::size_t count, const Texts& kernel_names = {"kernel"});

  // Every launch has been reported, unless an unfinished one from `held_at` holds the rest back.
  void round(std::optional<Nanos> held_at = {});
  // Lets time pass, with the rounds that a tracer would run in it.
  void wait(Nanos duration, std::optional<Nanos> held_at = {});
  void flush();

  [[nodiscard]] const std::vector<WorkReport>& works() const { return written_->works; }
  [[nodiscard]] const std::vector<RangeReport>& ranges() const { return written_->ranges; }
  [[nodiscard]] std::size_t operation_spans() const;
  [[nodiscard]] std::uint64_t count_in_works() const;
  // How many operations each span of that name stands for. The mixed roll-up's name is empty.
  [[nodiscard]] Counts counts_of(std::string_view name) const;
  [[nodiscard]] std::uint64_t lost() const;
  DeviceTotals totals(const MetricsReader& reader = {});  // Of the only device.

 private:
  struct Written final : WorkSink {
    void write(const WorkReport& work) override { works.push_back(work); }
    void write(const RangeReport& range) override { ranges.push_back(range); }

    std::vector<WorkReport> works;
    std::vector<RangeReport> ranges;
  };

  std::shared_ptr<Written> written_ = std::make_shared<Written>();
  RangeId last_range_ = 0;

 public:
  Nanos time = 1000 * kSecond;
  const std::vector<Device> devices;
  Names names;
  Losses losses;
  Aggregator aggregator;
};

// The sum of the series that match. An empty name or qualifier matches any.
Tally sum_of(const NamedTallies::Totals& totals, std::string_view name = {},
             std::string_view qualifier = {});

}  // namespace otel_gpu
