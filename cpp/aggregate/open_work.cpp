#include "aggregate/open_work.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace otel_gpu {
namespace {

constexpr Nanos kMaxAge = 10 * kSecond;
constexpr Nanos kUnattributedWindow = kSecond;
// Each is a trace. Work under further ended spans joins the window's work under no span.
constexpr std::size_t kMaxLinkedWorksPerWindow = 256;
constexpr std::size_t kMaxHeldOperations = 250'000;  // Only reached with the limits lifted.
// Reached while a long kernel keeps every span's work open. The oldest then close early.
constexpr std::size_t kMaxOpen = 16'384;

}  // namespace

void OpenWork::advance(Nanos time) {
  time_ = time;
  budget_.advance(time);
}

const WorkReport* OpenWork::add(const Event& event, const Launch& launch, const Range* range) {
  if (event.type() == OperationType::kernel) computing_on(event.device).add(event.start, event.end);
  steps_.add(event, launch.time, range != nullptr ? range->step.get() : nullptr);
  const Parent& parent = range != nullptr ? range->inside : launch.parent;
  if (parent.known() && !parent.sampled) return nullptr;
  const Key key =
      parent.known()
          ? Key{.trace = parent.trace, .span = parent.span, .device = event.device}
          : unattributed_key(parent, event.device, launch.time != 0 ? launch.time : event.start);
  const bool undecided = range != nullptr && range->report.undecided;
  Work& work = entry_for(key, key.span != 0 ? parent : Parent{}, undecided).work;
  work.add(event, launch, filter_.shows(event.label()), budget_);
  return &work.report();
}

OpenWork::Key OpenWork::unattributed_key(const Parent& parent, const Device* device,
                                         Nanos launched) {
  const Nanos window_end = (launched / kUnattributedWindow + 1) * kUnattributedWindow;
  const Key unlinked{.trace = {}, .window_end = window_end, .device = device};
  if (!parent.ended) return unlinked;
  const Key linked{
      .trace = parent.trace, .span = parent.span, .window_end = window_end, .device = device};
  if ((last_ != nullptr && last_->key == linked) || by_key_.contains(linked)) return linked;
  return linked_works_[window_end]++ < kMaxLinkedWorksPerWindow ? linked : unlinked;
}

void OpenWork::finish_step(const Parent& step, const Device* device, const Split& split) {
  Entry& entry = entry_for({.trace = step.trace, .span = step.span, .device = device}, step, false);
  entry.work.set_split(split);
  entry.over = true;
}

void OpenWork::span_linked(SpanId span, std::vector<Link> links) {
  if (links_.size() >= kMaxOpen) links_.clear();  // Spans that are dropped unended.
  links_[span] = std::move(links);
}

OpenWork::Entry& OpenWork::entry_for(const Key& key, const Parent& parent, bool undecided) {
  if (last_ == nullptr || last_->key != key) {
    Entry*& entry = by_key_[key];
    if (entry == nullptr) {
      entry = &entries_.emplace_back(
          Entry{.key = key, .work = Work(parent, key.device, budget_, time_, undecided)});
    }
    last_ = entry;
  }
  return *last_;
}

std::vector<WorkReport> OpenWork::close_finished(Nanos reported_until, Nanos horizon) {
  for (Entry& entry : entries_) {
    entry.over = entry.over || is_over(entry.key, reported_until);
    copy_links(entry);
  }
  auto reports = close_if([&](const Entry& entry) { return finished(entry, reported_until); });
  std::ranges::move(close_if([&](const Entry&) { return entries_.size() > kMaxOpen; }),
                    std::back_inserter(reports));
  for (Entry& entry : entries_) entry.work.settle_before(horizon, computing_on(entry.key.device));
  for (auto& [device, computing] : computing_) computing.forget_before(horizon);
  const Nanos stale = std::max(reported_until, time_ - kMaxAge);
  linked_works_.erase(linked_works_.begin(), linked_works_.lower_bound(time_ - kMaxAge));
  std::erase_if(ended_, [&](const auto& ended) {
    if (ended.second > stale) return false;
    links_.erase(ended.first);
    return true;
  });
  return reports;
}

std::vector<WorkReport> OpenWork::close_all() {
  for (Entry& entry : entries_) copy_links(entry);
  return close_if([](const Entry&) { return true; });
}

void OpenWork::copy_links(Entry& entry) const {
  if (entry.key.window_end != 0) return;
  if (const auto found = links_.find(entry.key.span); found != links_.end())
    entry.work.set_links(found->second);
}

bool OpenWork::finished(const Entry& entry, Nanos reported_until) const {
  if (time_ - entry.work.opened() >= kMaxAge) return true;
  if (entry.work.report().operations.size() >= kMaxHeldOperations) return true;
  // A kernel launched later, under any span, may yet turn out to overlap a collective.
  if (entry.work.communicating_until() > reported_until) return false;
  return entry.over;
}

bool OpenWork::is_over(const Key& key, Nanos reported_until) const {
  if (key.window_end != 0) return key.window_end <= reported_until;
  const auto ended = ended_.find(key.span);
  return ended != ended_.end() && ended->second <= reported_until;
}

BusyTime& OpenWork::computing_on(const Device* device) {
  for (auto& [known, computing] : computing_) {
    if (known == device) return computing;
  }
  return computing_.emplace_back(device, BusyTime()).second;
}

template <class Predicate>
std::vector<WorkReport> OpenWork::close_if(Predicate should_close) {
  std::vector<WorkReport> reports;
  last_ = nullptr;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (!should_close(*entry)) {
      ++entry;
      continue;
    }
    reports.push_back(std::move(entry->work).close(budget_, computing_on(entry->key.device)));
    by_key_.erase(entry->key);
    entry = entries_.erase(entry);
  }
  return reports;
}

}  // namespace otel_gpu
