// A newly hot name gets its series however many names came before it, and sums stay exact.

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>
#include "fake_run.h"

namespace otel_gpu {
namespace {

using Reading = NamedTallies::Totals;
using Readings = std::vector<Reading>;

// A run in which each name is both a span's and its kernel's, and whose totals are read in periods.
struct Periods {
  void period(const Texts& names, Nanos duration = 1000) {
    for (const std::string& name : names) {
      Parent span = FakeRun::span(name);
      span.sampled = false;
      run.kernel(span, name, duration);
      launched += duration;
    }
    run.flush();
    DeviceTotals totals = run.totals(reader);
    kernels.push_back(std::move(totals.kernels));
    spans.push_back(std::move(totals.spans));
  }

  // In each, 90 new names are hot for two periods. Seven phases fill the table.
  void phases(const std::string& prefix, int count) {
    for (const std::string& phase : numbered(prefix, count)) {
      for (int i = 0; i < 2; ++i) period(numbered(phase + "_", 90));
    }
  }

  // "soon" comes back while its total is remembered, and "late" does after that.
  void long_life() {
    period({"late"}, 100);
    phases("a", 7);
    period({"soon"}, 100);
    phases("b", 7);
    for (int i = 0; i < 2; ++i) period({"soon"});
    period(numbered("cold", 5000));
    for (int i = 0; i < 64; ++i) period({"hot"}, 1'000'000);
    for (int i = 0; i < 2; ++i) period({"late"});
  }

  FakeRun run;
  MetricsReader reader;
  Nanos launched = 0;
  Readings kernels;
  Readings spans;
};

// Each series' time at each reading, by its name and its start.
using Histories = std::map<std::pair<SeriesName, Nanos>, std::vector<Nanos>>;

Histories histories_of(const Readings& readings) {
  Histories histories;
  for (const Reading& reading : readings) {
    for (const NamedTotal& total : reading)
      histories[{total.name, total.start}].push_back(total.tally.time);
  }
  return histories;
}

Nanos sum_of_last(const Histories& histories) {
  Nanos sum = 0;
  for (const auto& [series, times] : histories) sum += times.back();
  return sum;
}

std::vector<Nanos> last_of(const Histories& histories, std::string_view name) {
  std::vector<Nanos> last;
  for (const auto& [series, times] : histories) {
    if (series.first.first == name) last.push_back(times.back());
  }
  return last;
}

TEST_CASE_FIXTURE(Periods, "name caps: cumulative series come and go") {
  long_life();
  for (const Readings* readings : {&kernels, &spans}) {
    const Histories histories = histories_of(*readings);
    CHECK(std::ranges::all_of(histories | std::views::values, std::ranges::is_sorted));
    CHECK(sum_of_last(histories) == launched);
    CHECK(last_of(histories, "hot") == std::vector<Nanos>{64'000'000});
    CHECK(last_of(histories, "soon") == std::vector<Nanos>{2100});
    CHECK(last_of(histories, "late") == std::vector<Nanos>{100, 2000});
  }
  const std::size_t most = std::ranges::max(kernels, {}, &Reading::size).size();
  CHECK(kernels.back().size() < 520);
  CHECK(most > 520);
  CHECK(most <= 512 + 300 + 128 + 300 + 1);
}

TEST_CASE_FIXTURE(Periods, "name caps: a new series starts at the reading before it") {
  period({"first"});
  const Nanos read_at = run.time + FakeRun::kWallOffset;
  period({"second"});
  CHECK(kernels.back().at(0).start == 0);
  CHECK(kernels.back().at(1).start == read_at);
}

// As Prometheus's increase() counts: a series' first value is not in it.
TEST_CASE_FIXTURE(Periods, "name caps: increases between periodic readings miss nothing") {
  reader.counts_increases = true;
  phases("early", 7);
  const std::size_t early_periods = kernels.size();
  const Nanos early = std::exchange(launched, 0);
  long_life();

  for (const Readings* readings : {&kernels, &spans}) {
    Nanos increase = 0;
    for (std::size_t i = early_periods; i < readings->size(); ++i) {
      std::map<SeriesName, Nanos> before;
      for (const NamedTotal& total : (*readings)[i - 1]) before[total.name] = total.tally.time;
      for (const NamedTotal& total : (*readings)[i]) {
        if (before.contains(total.name)) increase += total.tally.time - before[total.name];
      }
    }
    CHECK(increase == launched);
    const Histories histories = histories_of(*readings);
    CHECK(sum_of_last(histories) == early + increase);
    CHECK(last_of(histories, "hot") == std::vector<Nanos>{63'000'000});
  }
}

TEST_CASE_FIXTURE(Periods, "name caps: a rare reader sees everything beside a frequent one") {
  Readings rare;
  for (const char* prefix : {"a", "b", "c"}) {
    phases(prefix, 7);
    rare.push_back(run.totals({.id = 1}).kernels);
  }
  CHECK(sum_of_last(histories_of(kernels)) == launched);
  CHECK(sum_of_last(histories_of(rare)) == launched);
}

TEST_CASE_FIXTURE(Periods, "name caps: names that are hot only once replace nothing") {
  phases("early", 7);
  for (const std::string& minute : numbered("user", 3)) {
    Texts names = numbered(minute + "_", 20);
    names.emplace_back("steady");
    period(names);
  }
  std::set<std::string> later;
  for (const auto& [series, times] : histories_of(kernels)) {
    if (!series.first.first.starts_with("early")) later.insert(series.first.first);
  }
  CHECK(later == std::set<std::string>{"steady", "other"});
}

TEST_CASE("name caps: a late kernel is named only if it is hot") {
  FakeRun run;
  run.kernels({}, 2000, numbered("early", 1000));
  run.totals();
  run.kernel({}, "late_hot", 500'000);
  run.kernel({}, "late_cold", 1);
  run.flush();

  const Reading kernels = run.totals().kernels;
  std::set<std::string> names;
  for (const NamedTotal& total : kernels) names.insert(total.name.first);
  CHECK(names.size() == 128 + 2);
  CHECK(names.contains("late_hot"));
  CHECK(names.contains("other"));
  CHECK(sum_of(kernels).amount == 2002);
}

TEST_CASE("name caps: span names with ids in them are capped") {
  FakeRun run;
  for (const std::string& name : numbered("GET /users/", 20'000)) run.kernel(FakeRun::span(name));
  run.flush();
  const Reading spans = run.totals().spans;
  CHECK(spans.size() <= 128 + 66);
  CHECK(sum_of(spans).time == 20 * kMillisecond);
}

// The table of span names is the process's, so this must be named before any case runs.
const Parent first = FakeRun::span("first");

TEST_CASE("name caps: a new endpoint after more span names than the table holds") {
  FakeRun run;
  const auto thousand_with_ids = [&](const std::string& prefix) {
    for (const std::string& name : numbered(prefix + "/", 1000))
      run.kernel(FakeRun::span(name), "kernel", 1);
    run.flush();
    run.totals();
  };
  const auto work_under = [&](const Parent& span) { run.kernel(span, "kernel", kMillisecond); };
  const auto serve = [&] { work_under(FakeRun::span("decode", FakeRun::span("POST /new"))); };

  for (const std::string& prefix : numbered("a", 17)) thousand_with_ids(prefix);
  const Parent idle = FakeRun::span("idle");
  const Parent busy = FakeRun::span("busy");
  serve();
  for (const std::string& prefix : numbered("b", 17)) {
    work_under(busy);
    thousand_with_ids(prefix);
  }
  serve();
  work_under(first);
  work_under(idle);
  const Parent items = FakeRun::span("POST /items");
  for (const std::string& name : numbered("item ", 1000)) run.kernel(FakeRun::span(name, items));
  run.flush();

  const Reading spans = run.totals().spans;
  CHECK(sum_of(spans, "decode", "POST /new").time == 2 * kMillisecond);
  CHECK(sum_of(spans, "", "POST /items").time == kMillisecond);
  CHECK(sum_of(spans, "busy").time == 17 * kMillisecond);
  CHECK(sum_of(spans, "first").time == kMillisecond);
  CHECK(sum_of(spans).time == 22'034 * kMicrosecond);
  // The idle span's number has gone to another name, which must not get its time.
  CHECK(sum_of(spans, "idle").time == 0);
  CHECK(sum_of(spans, "", "other").time > kMillisecond);
}

}  // namespace
}  // namespace otel_gpu
