// When a gpu.work span closes, and what becomes of work that is long or late.

#include <doctest/doctest.h>

#include "fake_run.h"

namespace otel_gpu {
namespace {

TEST_CASE("age: work closes once its span has ended and all that it launched is reported") {
  FakeRun run;
  const Parent request = FakeRun::span("request");
  run.kernel(request);
  run.wait(kSecond);
  CHECK(run.works().empty());

  run.end(request);
  run.round(run.time - 1);
  CHECK(run.works().empty());
  run.round();
  CHECK(run.works().size() == 1);
}

TEST_CASE("age: a long kernel holds the work beside it back for ten seconds at most") {
  FakeRun run(40);
  const Parent request = FakeRun::span("request");
  const Nanos launched = run.time;
  const Event long_kernel = run.kernel_event("long", 20 * kSecond);
  run.kernels(request, 2000, {"beside"});
  run.end(request);

  run.wait(launched + 10 * kSecond - 1 - run.time, launched);
  CHECK(run.works().empty());
  run.wait(1, launched);
  CHECK(run.count_in_works() == 2000);

  run.wait(10 * kSecond, launched);
  run.aggregator.add(long_kernel, {.parent = request, .time = launched});
  run.wait(10 * kSecond + FakeRun::kRound);
  REQUIRE(run.works().size() == 2);
  for (const WorkReport& work : run.works()) {
    CHECK(work.placement == Placement::child);
    CHECK(work.parent == request);
  }
  CHECK(run.works()[1].operations.at(0).event.duration() == 20 * kSecond);
  CHECK(run.count_in_works() == 2001);
  CHECK(run.lost() == 0);
}

TEST_CASE("age: a trace that has spent its spans continues in others after thirty seconds") {
  FakeRun run(40);
  const Parent job = FakeRun::span("job");
  const Nanos started = run.time;
  for (int i = 0; i < 20; ++i) {
    run.kernels(job, 10, {"early"});
    run.flush();
  }
  const std::size_t spent = run.operation_spans();
  run.wait(started + 30 * kSecond - run.time);
  run.kernels(job, 3, {"just in time"});
  run.flush();
  for (const WorkReport& work : run.works()) CHECK(work.placement == Placement::child);
  CHECK(run.count_in_works() == 203);
  CHECK(run.operation_spans() == spent);

  run.kernels(job, 2, {"late"});
  run.flush();
  const WorkReport& continued = run.works().back();
  CHECK(run.counts_of("late") == Counts{1, 1});
  CHECK(continued.placement == Placement::continuation);
  CHECK(continued.parent == job);
  CHECK(continued.trace != job.trace);
  CHECK(run.lost() == 0);
}

TEST_CASE("age: work under no span closes with each second") {
  FakeRun run;
  run.kernel({});
  run.wait(800 * kMillisecond);
  run.kernel({});
  run.round();
  CHECK(run.works().empty());
  run.wait(FakeRun::kRound);
  REQUIRE(run.works().size() == 1);
  CHECK(run.works()[0].placement == Placement::unattributed);
  CHECK(run.works()[0].totals.count == 2);
}

TEST_CASE("age: times are judged by the clock that it was given") {
  FakeRun run;
  run.add(run.kernel_event("latest", 60 * kSecond), {});
  run.add(run.kernel_event("too late", 60 * kSecond + 1), {});
  run.add(run.kernel_event("backwards", -1), {});
  // With no launch, an event is held against the start of the run.
  for (const Nanos before : {60 * kSecond, 60 * kSecond + 1}) {
    Event early = run.kernel_event("early", 0);
    early.start -= before;
    run.aggregator.add(early, {});
  }
  run.flush();
  CHECK(run.losses.count(Loss::invalid_time) == 3);
  CHECK(run.counts_of("latest") == Counts{1});
  CHECK(run.counts_of("early") == Counts{1});
}

}  // namespace
}  // namespace otel_gpu
