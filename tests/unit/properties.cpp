// Random programs, checked against a plain model of what they launched.

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <tuple>
#include <utility>
#include "fake_run.h"

namespace otel_gpu {
namespace {

using Events = std::vector<Event>;

// Six traces of nested spans. Their operations lie anywhere in 20 ms, on either device.
class Program {
 public:
  Program(FakeRun& run, unsigned seed) : run_(run), random_(seed) {
    kernels_ = numbered("k", 1 + static_cast<int>(below(40)));
    for (int root = 0; root < 6; ++root) fill(FakeRun::span("root"), 0);
  }

  std::vector<LaunchedEvent> launched;

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  std::uint64_t of_any_size(std::uint64_t bits) { return below(1ULL << below(bits)); }

  void fill(const Parent& span, int depth) {
    for (std::uint64_t steps = below(60); steps > 0; --steps) {
      if (depth < 3 && below(25) == 0) {
        fill(FakeRun::span("inner", span), depth + 1);
        continue;
      }
      for (int nodes = below(4) == 0 ? 7 : 1; nodes > 0; --nodes)
        launched.push_back({.event = operation(), .launch = {.parent = span, .time = run_.time}});
    }
  }

  Event operation() {
    Event event{.name = run_.names.kernel(kernels_[below(kernels_.size())].c_str()),
                .device = &run_.devices[below(2)],
                .start = run_.time + static_cast<Nanos>(below(20 * kMillisecond)),
                .stream = static_cast<std::uint32_t>(of_any_size(33))};
    event.end = event.start + static_cast<Nanos>(of_any_size(20));
    if (below(2) == 0) return event;
    event.name = below(2) == 0 ? run_.names.copy(Direction::host_to_device) : run_.names.fill();
    event.bytes = of_any_size(48);
    return event;
  }

  FakeRun& run_;
  std::mt19937_64 random_;
  Texts kernels_;
};

struct Expected {
  explicit Expected(Events events) {
    std::ranges::sort(events, {}, &Event::start);
    Nanos reached = 0;
    for (const Event& event : events) {
      if (event.type() == OperationType::kernel) ++kernels;
      if (event.type() == OperationType::memcpy) copied += event.bytes;
      time += event.duration();
      busy += std::max<Nanos>(event.end - std::max(event.start, reached), 0);
      reached = std::max(reached, event.end);
    }
  }

  std::uint64_t kernels = 0;
  std::uint64_t copied = 0;
  Nanos time = 0;
  Nanos busy = 0;
};

auto identity_of(const Event& event) {
  return std::tuple(event.name, event.start, event.end, event.stream, event.bytes);
}

void check_work(const WorkReport& work, const Events& launched, bool unlimited) {
  const Expected expected(launched);
  CHECK(work.placement == Placement::child);
  CHECK(work.totals.count == launched.size());
  CHECK(work.totals.kernels == expected.kernels);
  CHECK(work.bytes_copied == expected.copied);
  CHECK(work.totals.device_time == expected.time);
  CHECK(work.busy_time == expected.busy);

  const auto is_inside = [&](const auto& child) {
    return work.totals.start <= child.start && child.start <= child.end &&
           child.end <= work.totals.end;
  };
  std::multiset<decltype(identity_of({}))> without_span;
  for (const Event& event : launched) without_span.insert(identity_of(event));
  for (const Operation& single : work.operations) {
    CHECK(is_inside(single.event));
    CHECK_FALSE(without_span.extract(identity_of(single.event)).empty());
  }
  for (const Group& roll_up : work.roll_ups) CHECK(is_inside(roll_up.totals));
  if (unlimited) CHECK(without_span.empty());
  // Roll-ups account for all the rest.
  if (!work.roll_ups.empty()) CHECK(count_in_children(work) == launched.size());
}

void check_program(unsigned seed, std::uint32_t budget, bool in_bulk) {
  FakeRun run(budget);
  const Program program(run, seed);
  std::map<std::pair<SpanId, const Device*>, Events> by_work;
  std::map<const Device*, Events> by_device;
  for (const auto& [event, launch] : program.launched) {
    by_work[{launch.parent.span, event.device}].push_back(event);
    by_device[event.device].push_back(event);
    if (!in_bulk) run.aggregator.add(event, launch);
  }
  if (in_bulk) run.aggregator.add(program.launched);
  run.flush();
  CHECK(run.lost() == 0);

  std::map<std::uint64_t, std::size_t> spans_by_trace;
  for (const WorkReport& work : run.works()) {
    const auto launched = by_work.extract({work.parent.span, work.device});
    REQUIRE_FALSE(launched.empty());
    check_work(work, launched.mapped(), budget == 0);
    spans_by_trace[work.trace.low] += children_of(work);
  }
  CHECK(by_work.empty());
  for (const auto& trace : spans_by_trace) CHECK((budget == 0 || trace.second <= budget));

  const MetricsSnapshot snapshot = run.aggregator.snapshot({});
  CHECK(snapshot.devices.size() == 2);
  for (const DeviceTotals& totals : snapshot.devices) {
    const Expected expected(by_device[totals.device]);
    CHECK(sum_of(totals.kernels).amount == expected.kernels);
    CHECK(totals.transfers[index_of(Direction::host_to_device)].amount == expected.copied);
    CHECK(totals.busy_time == expected.busy);
  }
}

TEST_CASE("properties: totals are exact and spans stay within the budget") {
  unsigned seed = 0;
  for (const std::uint32_t budget : {0U, 1U, 3U, 20U, 150U, 1000U}) {
    for (int repeat = 0; repeat < 6; ++repeat, ++seed) {
      CAPTURE(seed);
      CAPTURE(budget);
      check_program(seed, budget, seed % 2 == 0);
    }
  }
}

}  // namespace
}  // namespace otel_gpu
