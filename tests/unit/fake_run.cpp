#include "fake_run.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "model/span_names.h"

namespace otel_gpu {

Texts numbered(const std::string& prefix, int count) {
  Texts texts;
  texts.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) texts.push_back(prefix + std::to_string(i));
  return texts;
}

std::size_t children_of(const WorkReport& work) {
  return work.operations.size() + work.roll_ups.size();
}

std::uint64_t count_in_children(const WorkReport& work) {
  std::uint64_t count = 0;
  for (const Operation& operation : work.operations) count += operation.event.count;
  for (const Group& group : work.roll_ups) count += group.totals.count;
  return count;
}

FakeRun::FakeRun(const AggregatorOptions& options, std::unique_ptr<HardwareCounters> counters)
    : devices{{.id = "GPU-0", .name = "Fake GPU", .index = 0, .occupancy = {}},
              {.id = "GPU-1", .name = "Fake GPU", .index = 1, .occupancy = {}}},
      aggregator(
          options,
          {.monotonic = [this] { return time; }, .wall = [this] { return time + kWallOffset; }},
          written_, losses, std::move(counters)) {
  aggregator.begin_round();
}

FakeRun::FakeRun(std::uint32_t spans_per_trace)
    : FakeRun(AggregatorOptions{.limits = {.spans_per_trace = spans_per_trace}}) {}

Parent FakeRun::span(std::string_view name, const Parent& around) {
  Parent parent{.trace = around.known() ? around.trace : new_trace_id(),
                .span = new_span_id(),
                .sampled = true,
                .shared = around.shared};
  parent.set_name(intern_span_name(around.name, name));
  return parent;
}

Parent FakeRun::start_range(std::string_view name, Parent around, ranges::Kind kind) {
  ranges::Note note{.parent = around, .start = time, .id = ++last_range_, .kind = kind};
  note.name_size = static_cast<std::uint8_t>(name.copy(note.name_bytes.data(), name.size()));
  aggregator.add(note);
  around.range = note.id;
  return around;
}

void FakeRun::end_range(const Parent& inside) {
  aggregator.add(ranges::Note{.end = time, .id = inside.range});
}

Event FakeRun::event(const Name* name, Nanos duration) {
  return {.name = name, .device = devices.data(), .start = time, .end = time + duration};
}

Event FakeRun::kernel_event(const std::string& name, Nanos duration) {
  return event(names.kernel(name.c_str()), duration);
}

void FakeRun::add(const Event& event, const Parent& parent) {
  aggregator.add(event, {.parent = parent, .time = time});
}

void FakeRun::kernel(const Parent& parent, const std::string& name, Nanos duration) {
  add(kernel_event(name, duration), parent);
  time += duration;
}

void FakeRun::kernels(const Parent& parent, std::size_t count, const Texts& kernel_names) {
  std::vector<LaunchedEvent> events;
  events.reserve(count);
  for (std::size_t i = 0; i < count; ++i, time += 2) {
    events.push_back({.event = kernel_event(kernel_names[i % kernel_names.size()], 1),
                      .launch = {.parent = parent, .time = time}});
  }
  aggregator.add(events);
}

void FakeRun::round(std::optional<Nanos> held_at) {
  aggregator.begin_round();
  aggregator.end_round(held_at.value_or(time), false);
}

void FakeRun::wait(Nanos duration, std::optional<Nanos> held_at) {
  for (const Nanos end = time + duration; time < end;) {
    time = std::min(time + kRound, end);
    round(held_at);
  }
}

void FakeRun::flush() {
  aggregator.begin_round();
  aggregator.end_round(time, true);
}

std::size_t FakeRun::operation_spans() const {
  std::size_t spans = 0;
  for (const WorkReport& work : works()) spans += children_of(work);
  return spans;
}

std::uint64_t FakeRun::count_in_works() const {
  std::uint64_t count = 0;
  for (const WorkReport& work : works()) count += work.totals.count;
  return count;
}

Counts FakeRun::counts_of(std::string_view name) const {
  Counts counts;
  for (const WorkReport& work : works()) {
    for (const Operation& operation : work.operations) {
      if (operation.event.label().text == name) counts.push_back(operation.event.count);
    }
    for (const Group& group : work.roll_ups) {
      if (group.label != nullptr ? group.label->text == name : name.empty())
        counts.push_back(group.totals.count);
    }
  }
  return counts;
}

std::uint64_t FakeRun::lost() const {
  std::uint64_t count = 0;
  for (std::size_t reason = 0; reason < kLossReasons.size(); ++reason)
    count += losses.count(static_cast<Loss>(reason));
  return count;
}

DeviceTotals FakeRun::totals(const MetricsReader& reader) {
  MetricsSnapshot snapshot = aggregator.snapshot(reader);
  if (snapshot.devices.size() != 1) throw std::logic_error("There is not just one device.");
  return std::move(snapshot.devices.front());
}

Tally sum_of(const NamedTallies::Totals& totals, std::string_view name,
             std::string_view qualifier) {
  Tally sum;
  for (const NamedTotal& total : totals) {
    if ((name.empty() || total.name.first == name) &&
        (qualifier.empty() || total.name.second == qualifier))
      sum += total.tally;
  }
  return sum;
}

}  // namespace otel_gpu
