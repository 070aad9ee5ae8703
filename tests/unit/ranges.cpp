// Which ranges get spans, and where the work inside them goes.

#include <doctest/doctest.h>

#include <set>
#include "fake_run.h"

namespace otel_gpu {
namespace {

TEST_CASE("ranges: past the budget work goes to the nearest span") {
  FakeRun run;
  const Parent request = FakeRun::span("request");
  for (int i = 0; i < 3000; ++i) {
    const Parent layer = run.start_range("layer", request);
    run.kernel(layer);
    run.end_range(layer);
  }
  run.flush();

  CHECK(run.ranges().size() == 250);
  REQUIRE(run.works().size() == 251);
  for (const WorkReport& work : run.works()) CHECK(work.trace == request.trace);
  CHECK(run.works().back().parent.span == request.span);
  CHECK(run.works().back().totals.count == 2750);
  CHECK(run.count_in_works() == 3000);
  CHECK(run.ranges().size() + run.operation_spans() <= 1000);
  CHECK(sum_of(run.totals().spans, "layer", "request").time == 3000 * 1000);
}

TEST_CASE("ranges: a full trace gives each a trace of its own after thirty seconds") {
  FakeRun run(4);
  const Parent job = FakeRun::span("job");
  run.end_range(run.start_range("granted", job));
  run.wait(30 * kSecond);
  run.end_range(run.start_range("refused", job));
  run.wait(1);
  run.end_range(run.start_range("continued", job));
  run.flush();

  REQUIRE(run.ranges().size() == 2);
  CHECK(run.ranges()[0].parent == job.span);
  const RangeReport& continued = run.ranges()[1];
  CHECK(continued.name == "continued");
  CHECK(continued.parent == 0);
  CHECK(continued.trace != job.trace);
  CHECK(continued.continues.value_or(Link{}).span == job.span);
}

TEST_CASE("ranges: under no span they make a trace that is sampled as a whole") {
  FakeRun run;
  const Parent frame = run.start_range("frame");
  const Parent draw = run.start_range("draw", frame);
  run.kernel(draw);
  run.end_range(draw);
  run.end_range(frame);
  run.flush();

  const RangeReport& inner = run.ranges().at(0);
  const RangeReport& outer = run.ranges().at(1);
  const WorkReport& work = run.works().at(0);
  CHECK(outer.parent == 0);
  CHECK(inner.parent == outer.span);
  CHECK(work.parent.span == inner.span);
  CHECK(inner.trace == outer.trace);
  CHECK(work.trace == outer.trace);
  CHECK((outer.undecided && inner.undecided && work.undecided));
}

TEST_CASE("ranges: a launch after the end of one goes to the range around it") {
  FakeRun run;
  const Parent outer = run.start_range("outer", FakeRun::span("request"));
  const Parent inner = run.start_range("ended on another thread", outer);
  run.end_range(inner);
  run.wait(kMillisecond);
  run.kernel(inner);
  run.end_range(outer);
  run.flush();

  CHECK(run.ranges().at(1).name == "outer");
  CHECK(run.works().at(0).parent.span == run.ranges().at(1).span);
}

TEST_CASE("ranges: at the end of a run the open ones get a span only if work hangs under them") {
  FakeRun run;
  const Parent main = run.start_range("main");
  run.kernel(run.start_range("used", main));
  run.start_range("unused", main);
  run.aggregator.end_ranges(run.time);
  run.flush();

  std::set<std::string> names;
  for (const RangeReport& range : run.ranges()) names.insert(range.name);
  CHECK(names == std::set<std::string>{"main", "used"});
}

TEST_CASE("ranges: the latest step is the last that has ended") {
  FakeRun run;
  const Nanos start = run.time;
  const Parent step = run.start_range("step", FakeRun::span("job"), ranges::Kind::step);
  run.kernel(step, "gemm", 5000);
  run.end_range(run.start_range("not a step", step));
  run.round();
  CHECK(run.aggregator.latest_step().number == -1);
  const Nanos end = run.time;
  run.end_range(step);
  run.round();
  CHECK(run.aggregator.latest_step().number == 0);
  CHECK(run.aggregator.latest_step().duration == end - start);
}

TEST_CASE("ranges: those that never end are given up and counted as lost") {
  constexpr std::uint64_t kMostOpen = 1 << 17;
  FakeRun run;
  for (std::uint64_t i = 0; i < kMostOpen; ++i) run.start_range("leaked");
  CHECK(run.lost() == 0);
  run.start_range("leaked");
  CHECK(run.losses.count(Loss::buffer_full) == kMostOpen);
}

}  // namespace
}  // namespace otel_gpu
