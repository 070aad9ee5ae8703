// Which spans carry their parent's tracestate, and for how long it is known.

#include <doctest/doctest.h>

#include <optional>

#include "fake_run.h"
#include "model/trace_states.h"

namespace otel_gpu {
namespace {

TraceState state(const char* text) { return std::make_shared<const std::string>(text); }

TEST_CASE("trace states: one outlasts its last hold until that moment is passed") {
  const Link span = FakeRun::span("request").link();
  const Nanos before = now();
  std::optional<TraceStateHold> first(std::in_place, span, state("a=1"));
  std::optional<TraceStateHold> second(std::in_place, span);
  first.reset();
  forget_trace_states_before(now() + 1);
  REQUIRE(trace_state_of(span));
  second.reset();
  forget_trace_states_before(before);
  REQUIRE(trace_state_of(span));
  CHECK(*trace_state_of(span) == "a=1");
  forget_trace_states_before(now() + 1);
  CHECK(!trace_state_of(span));
}

TEST_CASE("trace states: a flood of ended spans is capped and leaves a held one alone") {
  const Link job = FakeRun::span("job").link();
  const TraceStateHold held(job, state("job=1"));
  const TraceState shared = state("a=1");
  for (SpanId span = 1; span <= 100'000; ++span)
    const TraceStateHold brief({.trace = job.trace, .span = span}, shared);
  CHECK(shared.use_count() == 32'768 + 1);
  CHECK(trace_state_of(job));
  CHECK(trace_state_of({.trace = job.trace, .span = 100'000}));
}

TEST_CASE("trace states: ranges pass it on and a continuation has none") {
  FakeRun run(8);
  const Parent job = FakeRun::span("job");
  const TraceStateHold held(job.link(), state("a=1"));
  const Parent range = run.start_range("range", job);
  run.kernels(range, 100);
  run.end_range(range);
  run.round();
  for (int i = 0; i < 6; ++i) {
    run.kernels(job, 100, numbered("k", 20));
    run.wait(11 * kSecond);
  }

  CHECK(run.ranges().at(0).trace_state == trace_state_of(job.link()));
  CHECK(run.works().at(0).parent.span == run.ranges().at(0).span);
  CHECK(run.works().back().placement == Placement::continuation);
  for (const WorkReport& work : run.works())
    CHECK((work.trace_state != nullptr) == (work.trace == job.trace));
}

}  // namespace
}  // namespace otel_gpu
