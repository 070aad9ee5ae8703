// What is counted, whatever gets a span.

#include <doctest/doctest.h>

#include <random>
#include <set>
#include <utility>
#include "fake_run.h"

namespace otel_gpu {
namespace {

TEST_CASE("metrics: busy time is a union whatever the order") {
  for (const unsigned seed : {0U, 1U, 2U}) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    FakeRun run;
    const Parent step = FakeRun::span("step");
    std::set<Nanos> instants;
    Nanos total = 0;
    for (int i = 0; i < 3000; ++i) {
      Event event = run.kernel_event("kernel", 0);
      event.start += static_cast<Nanos>(random() % 100'000);
      event.end = event.start + static_cast<Nanos>(random() % 80);
      for (Nanos at = event.start; at < event.end; ++at) instants.insert(at);
      total += event.duration();
      run.add(event, step);
    }
    run.flush();

    const Nanos busy = std::ssize(instants);
    CHECK(busy < total);
    CHECK(run.works().at(0).totals.device_time == total);
    CHECK(run.works().at(0).busy_time == busy);
    CHECK(run.totals().busy_time == busy);
  }
}

TEST_CASE("metrics: capture time leaves the pauses out") {
  FakeRun run;
  for (const bool capturing : {true, false, true}) {
    run.aggregator.set_capturing(capturing);
    run.wait(kSecond);
  }
  CHECK(run.aggregator.snapshot({}).capture_time == 2 * kSecond);
}

TEST_CASE("metrics: a collective on the host counts for the device if there is just one") {
  FakeRun run;
  Event collective = run.event(run.names.collective(CollectiveKind::unknown, "mpi", false), 1000);
  collective.device = host();
  run.kernel({});
  run.add(collective, {});
  run.flush();
  CHECK(run.totals().durations[index_of(OperationType::collective)].summary.count == 1);

  Event elsewhere = run.kernel_event("kernel", 1000);
  elsewhere.device = &run.devices[1];
  run.add(elsewhere, {});
  run.add(collective, {});
  run.flush();
  CHECK(run.aggregator.snapshot({}).devices.at(2).device == host());
}

// Holds all work back until all is wanted.
struct FakeCounters final : HardwareCounters {
  void add(const Event& /*event*/, SpanId work) override { works_of_operations.push_back(work); }
  std::vector<WorkReport> measure(std::vector<WorkReport> closed, Nanos /*reported_until*/,
                                  bool all) override {
    for (WorkReport& work : closed) {
      work.counters.push_back({.attribute = "occupancy", .value = 0.5});
      held.push_back(std::move(work));
    }
    return all ? std::exchange(held, {}) : std::vector<WorkReport>();
  }
  void set_capturing(bool capturing) override { status = capturing ? "on" : "off"; }
  counters::Snapshot snapshot() override {
    counters::Snapshot snapshot;
    snapshot.statuses["counters"] = status;
    return snapshot;
  }

  std::vector<SpanId> works_of_operations;
  std::vector<WorkReport> held;
  std::string_view status;
};

TEST_CASE("metrics: hardware counters hear of a device's operations and may hold work back") {
  auto owned = std::make_unique<FakeCounters>();
  const FakeCounters& counters = *owned;
  FakeRun run({}, std::move(owned));
  run.aggregator.set_capturing(true);
  const Parent request = FakeRun::span("request");
  run.kernel(request);
  run.kernel(kNotSampled);
  run.add(run.event(run.names.other(OperationType::sync, "wait"), 1000), request);
  run.end(request);
  run.round();
  CHECK(counters.held.size() == 1);
  CHECK(run.works().empty());

  run.flush();
  CHECK(run.works().at(0).counters.size() == 1);
  CHECK(counters.works_of_operations == std::vector<SpanId>{run.works().at(0).span, 0});
  CHECK(run.aggregator.snapshot({}).statuses.at("counters") == "on");
}

}  // namespace
}  // namespace otel_gpu
