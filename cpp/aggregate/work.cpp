#include "aggregate/work.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

namespace otel_gpu {
namespace {

constexpr std::size_t kSlowest = 8;
constexpr std::size_t kCollectives = 128;
constexpr std::size_t kTopKernels = 5;

Nanos duration_of(const Operation& operation) { return operation.event.duration(); }

// Moves the longest groups to the front, in order, and returns them.
std::vector<Group> longest(std::vector<Group>& groups, std::size_t count) {
  const auto end = groups.begin() + static_cast<std::ptrdiff_t>(std::min(count, groups.size()));
  std::ranges::partial_sort(groups, end, std::greater(), [](const Group& group) {
    return group.totals.device_time + group.totals.other_time;
  });
  return {groups.begin(), end};
}

}  // namespace

Work::Work(const Parent& parent, const Device* device, Budget& budget, Nanos opened, bool undecided)
    : opened_(opened), allowance_(parent.known() ? budget.join(parent) : nullptr) {
  report_.device = device;
  report_.parent = parent;
  report_.trace = parent.trace;
  report_.span = new_span_id();
  report_.undecided = undecided || !parent.known();
  if (!allowance_) {
    allowance_ = budget.fresh();
    report_.trace = new_trace_id();
    report_.placement = parent.known() ? Placement::continuation : Placement::unattributed;
    return;
  }
  report_.trace_state = trace_state_of(parent.link());
  if (device->is_host()) {
    report_.span = parent.span;
    report_.placement = Placement::none;
  }
}

void Work::add(const Event& event, const Launch& launch, bool shown, Budget& budget) {
  const Totals totals = Totals::of(event);
  const bool collective = event.type() == OperationType::collective;
  ByName& named = by_name_[event.label()];
  named.site = named.all.count == 0 || named.site == launch.site ? launch.site : 0;
  named.shown = shown;
  named.all += totals;
  if (launch.site != 0 && event.on_device()) {
    Group& group = by_site_[launch.site];
    group.site = launch.site;
    group.totals += totals;
  }
  if (event.on_device()) busy_.add(event.start, event.end);
  if (event.on_device() && collective) {
    communicating_.add(event.start, event.end);
    communicating_until_ = std::max(communicating_until_, event.end);
  }

  const auto single = [&] {
    return Operation{.event = event, .launched = launch.time, .site = launch.site};
  };
  if (shown && budget.take_single(*allowance_)) {
    report_.operations.push_back(single());
  } else if (collective && collectives_.size() < kCollectives) {
    collectives_.push_back(single());
  } else if (!shown || !event.on_device() ||
             (slowest_.size() == kSlowest && event.duration() <= duration_of(slowest_.back()))) {
    named.rolled_up += totals;
  } else {
    slowest_.insert(
        std::ranges::upper_bound(slowest_, event.duration(), std::greater(), duration_of),
        single());
    keep_first(slowest_, kSlowest);
  }
}

void Work::settle_before(Nanos horizon, BusyTime& computing) {
  busy_.forget_before(horizon);
  if (communicating_until_ == 0) return;
  report_.exposed_time =
      report_.exposed_time.value_or(0) + communicating_.time_outside(computing, horizon);
  communicating_.forget_before(horizon);
}

WorkReport Work::close(Budget& budget, BusyTime& computing) && {
  report_.busy_time = busy_.total();
  settle_before(std::numeric_limits<Nanos>::max(), computing);

  std::size_t wanted = collectives_.size() + slowest_.size();
  bool hides = false;
  std::vector<Group> kernels;
  kernels.reserve(by_name_.size());
  for (const auto& [label, named] : by_name_.items()) {
    report_.totals += named.all;
    if (label->type == OperationType::kernel)
      kernels.push_back({.label = label, .totals = named.all});
    if (label->type == OperationType::memcpy) report_.bytes_copied += named.all.bytes;
    if (label->type == OperationType::sync) report_.sync_time += named.all.other_time;
    if (named.rolled_up.count != 0 && named.shown) ++wanted;
    hides |= !named.shown;
  }
  if (hides) ++wanted;
  report_.top_kernels = longest(kernels, kTopKernels);
  std::vector<Group> sites;
  std::ranges::copy(by_site_.values(), std::back_inserter(sites));
  report_.top_sites = longest(sites, kTopKernels);

  const std::size_t room = budget.take_closing(*allowance_, wanted);
  // Short of room, single operations get at most half of it: roll-ups account for all the rest.
  // Collectives come first and in order, so that every rank shows the same ones.
  std::ranges::move(slowest_, std::back_inserter(collectives_));
  keep_first(collectives_, room == wanted ? room : room / 2);
  report_.operations.insert(report_.operations.end(), collectives_.begin(), collectives_.end());
  if (room > collectives_.size()) add_roll_ups(room - collectives_.size());
  return std::move(report_);
}

void Work::keep_first(std::vector<Operation>& operations, std::size_t count) {
  for (; operations.size() > count; operations.pop_back()) {
    const Event& event = operations.back().event;
    by_name_[event.label()].rolled_up += Totals::of(event);
  }
}

void Work::add_roll_ups(std::size_t room) {
  std::vector<Group> groups;
  groups.reserve(by_name_.size());
  Group mixed;
  for (const auto& [label, named] : by_name_.items()) {
    if (!named.shown) {
      mixed.totals += named.rolled_up;
    } else if (named.rolled_up.count != 0) {
      groups.push_back({.label = label, .totals = named.rolled_up, .site = named.site});
    }
  }
  if (mixed.totals.count != 0 || groups.size() > room) --room;
  report_.roll_ups = longest(groups, room);
  for (const Group& left_over : groups | std::views::drop(room)) mixed.totals += left_over.totals;
  if (mixed.totals.count != 0) report_.roll_ups.push_back(mixed);
}

}  // namespace otel_gpu
