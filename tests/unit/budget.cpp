// Which operations get spans.

#include <doctest/doctest.h>

#include <map>
#include <set>
#include "fake_run.h"
#include "otlp/span_encoder.h"

namespace otel_gpu {
namespace {

TEST_CASE("budget: the first operations get spans and then the slowest and then roll-ups") {
  FakeRun run;
  const Parent step = FakeRun::span("step");
  run.kernels(step, 500, {"first"});
  run.kernels(step, 3000, {"a", "b"});
  run.kernel(step, "slow", 900'000);
  run.kernels(step, 3000, {"a", "b"});
  run.flush();

  REQUIRE(run.works().size() == 1);
  const WorkReport& work = run.works()[0];
  CHECK(run.counts_of("first") == Counts(500, 1));
  CHECK(work.operations.at(500).event.label().text == "slow");
  CHECK(work.operations.size() == 500 + 8);
  CHECK(work.roll_ups.size() == 2);
  CHECK(work.totals.count == 6501);
  CHECK(count_in_children(work) == 6501);
  CHECK(work.top_kernels.at(0).label->text == "slow");
}

TEST_CASE("budget: the first operation is the first that was added whether alone or in bulk") {
  FakeRun run(2);
  const Parent step = FakeRun::span("step");
  run.kernel(step, "alone");
  run.kernels(step, 10, {"in bulk"});
  run.flush();
  CHECK(run.works().at(0).operations.at(0).event.label().text == "alone");
}

TEST_CASE("budget: totals hold at any budget") {
  for (const std::uint32_t budget : {1U, 7U, 100U}) {
    CAPTURE(budget);
    FakeRun run(budget);
    const Parent request = FakeRun::span("request");
    for (int i = 0; i < 40; ++i)
      run.kernels(FakeRun::span("step", request), 300, numbered("k", 60));
    run.flush();

    CHECK(run.operation_spans() == budget);
    REQUIRE(run.works().size() == 40);
    for (const WorkReport& work : run.works()) {
      CHECK(work.totals.count == 300);
      CHECK(work.top_kernels.size() == 5);
    }
    CHECK(count_in_children(run.works()[0]) == 300);
  }
}

TEST_CASE("budget: the rate is limited across traces") {
  FakeRun run;
  const auto serve = [&] {
    const std::size_t before = run.operation_spans();
    for (int i = 0; i < 100; ++i) run.kernels(FakeRun::span("request"), 400);
    run.flush();
    return run.operation_spans() - before;
  };
  // Half of a second's 2,000 go to the first operations. The rest are kept for each request's
  // slowest operations and its roll-up, of which the first two requests have none.
  CHECK(serve() == 1001 + 98 * (8 + 1));
  CHECK(run.count_in_works() == 40'000);

  std::size_t spans = 0;
  for (int round = 0; round < 5; ++round) {
    run.wait(FakeRun::kRound);
    spans += serve();
  }
  CHECK(spans >= 2000);
  CHECK(spans <= 2000 + 120);  // What the first requests left.

  run.wait(60 * kSecond);  // An idle minute saves up no more than a second.
  CHECK(serve() == 1001 + 98 * (8 + 1));
}

TEST_CASE("budget: ranks divide that of a trace which they share") {
  for (const bool shared : {true, false}) {
    CAPTURE(shared);
    FakeRun run({.limits = {.spans_per_trace = 1000, .world_size = 8}});
    Parent step = FakeRun::span("step");
    step.shared = shared;
    run.kernels(step, 2000);
    run.flush();
    CHECK(run.operation_spans() == (shared ? 62 : 500) + 8 + 1);
    CHECK(sum_of(run.totals().kernels).amount == 2000);
  }
}

TEST_CASE("budget: a full trace continues in linked ones") {
  FakeRun run;
  Texts long_names;
  for (char letter = 'a'; letter <= 'j'; ++letter) long_names.emplace_back(2000, letter);
  const Parent job = FakeRun::span("job");
  std::vector<Parent> steps;
  for (int i = 0; i < 2050; ++i) {
    run.kernels(steps.emplace_back(FakeRun::span("step", job)), 10, long_names);
    run.end(steps.back());
    if (i % 500 == 499) run.wait(500 * kMillisecond);
  }
  run.flush();

  REQUIRE(run.works().size() == 2050);
  constexpr std::size_t kApplicationSpanBytes = 100;
  std::map<std::uint64_t, std::size_t> bytes{{job.trace.low, 2051 * kApplicationSpanBytes}};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    CAPTURE(i);
    const WorkReport& work = run.works()[i];
    const bool continued = i >= 2000;
    CHECK(work.parent == steps[i]);
    CHECK(work.placement == (continued ? Placement::continuation : Placement::child));
    CHECK((work.trace != job.trace) == continued);
    if (continued) CHECK(children_of(work) > 0);
    for (const otlp::SpanChunk& chunk : otlp::encode_work(work, FakeRun::kWallOffset))
      bytes[work.trace.low] += chunk.bytes.size();
  }
  for (const auto& trace : bytes) CHECK(trace.second < 5'000'000);  // Tempo's limit.
}

TEST_CASE("budget: one root span around a million kernels") {
  FakeRun run;
  const Parent job = FakeRun::span("job");
  for (int i = 0; i < 20; ++i) {
    run.kernels(job, 50'000, numbered("k", 50));
    run.flush();
  }

  std::size_t spans_in_trace = 0;
  Nanos device_time = 0;
  for (const WorkReport& work : run.works()) {
    CHECK(work.parent == job);
    if (work.trace == job.trace) spans_in_trace += children_of(work);
    device_time += work.totals.device_time;
  }
  CHECK(spans_in_trace > 500);
  CHECK(spans_in_trace <= 1000);
  CHECK(run.count_in_works() == 1'000'000);
  CHECK(sum_of(run.totals().kernels).amount == 1'000'000);
  CHECK(device_time == 1'000'000);
  CHECK(run.lost() == 0);
}

TEST_CASE("budget: filters decide on spans and leave totals exact") {
  struct Case {
    KernelPatterns patterns;
    std::set<std::string> shown;
  };
  const Texts kernels{"sgemm_big", "sgemm_small", "softmax", "log_softmax"};
  for (const Case& each :
       {Case{{.include = {"*GEMM*", "soft*"}}, {"sgemm_big", "sgemm_small", "softmax"}},
        Case{{.exclude = {"sgemm_?????"}}, {"sgemm_big", "softmax", "log_softmax"}},
        Case{{.include = {"*gemm*"}, .exclude = {"*small*"}}, {"sgemm_big"}}}) {
    FakeRun run({.limits = {.spans_per_trace = 1000}, .kernels = each.patterns});
    const Parent request = FakeRun::span("request");
    run.add(run.event(run.names.copy(Direction::host_to_device), 1000), request);
    run.kernels(request, 4000, kernels);
    run.flush();

    for (const std::string& name : kernels) {
      CAPTURE(name);
      CHECK(run.counts_of(name).empty() != each.shown.contains(name));
    }
    CHECK(run.counts_of("memcpy host_to_device") == Counts{1});
    CHECK(run.counts_of("") == Counts{1000 * (4 - each.shown.size())});
    CHECK(count_in_children(run.works().at(0)) == 4001);
    CHECK(run.count_in_works() == 4001);
    CHECK(sum_of(run.totals().kernels, "sgemm_small").amount == 1000);
  }
}

}  // namespace
}  // namespace otel_gpu
