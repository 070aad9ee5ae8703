#include "model/trace_states.h"

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <list>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

namespace otel_gpu {
namespace {

// Reached while a long kernel holds everything back, or where no GPU is in use.
constexpr std::size_t kMaxReleased = 1 << 15;

struct Entry {
  Link span;
  TraceState state;
  std::size_t holds = 0;
  Nanos released = 0;
};
using Entries = std::list<Entry>;

struct HashIds {
  std::size_t operator()(const Link& ids) const noexcept { return ids.span ^ ids.trace.low; }
};
struct SameIds {
  bool operator()(const Link& one, const Link& other) const noexcept {
    return one.span == other.span && one.trace == other.trace;
  }
};

// Entries move between the lists, so letting go of one allocates nothing.
struct Table {
  std::mutex mutex;
  Entries held;
  Entries released;  // The earliest first.
  std::unordered_map<Link, Entries::iterator, HashIds, SameIds> by_ids;

  void forget_earliest() {
    by_ids.erase(released.front().span);
    released.pop_front();
  }
};

// Most programs never have a state, and then never take the lock.
std::atomic<bool> ever_used{false};

Table& table() {
  static Table* const instance = [] {
    const auto unlock = [] { table().mutex.unlock(); };
    pthread_atfork([] { table().mutex.lock(); }, unlock, unlock);
    return new Table;
  }();
  return *instance;
}

bool hold(const Link& span, TraceState state) {
  Table& all = table();
  ever_used = true;
  const std::scoped_lock lock(all.mutex);
  auto found = all.by_ids.find(span);
  if (found == all.by_ids.end()) {
    if (!state) return false;
    const auto added = all.released.insert(all.released.end(), {.span = span, .state = nullptr});
    found = all.by_ids.emplace(span, added).first;
  }
  const Entries::iterator entry = found->second;
  if (state) entry->state = std::move(state);
  if (entry->holds++ == 0) all.held.splice(all.held.end(), all.released, entry);
  return true;
}

}  // namespace

TraceStateHold::TraceStateHold(const Link& span, TraceState state) noexcept {
  try {
    if (span.span != 0 && (state || ever_used) && hold(span, std::move(state))) span_ = span;
  } catch (const std::bad_alloc&) {
    span_ = {};  // Its work goes without a state.
  }
}

TraceStateHold::TraceStateHold(TraceStateHold&& other) noexcept
    : span_(std::exchange(other.span_, {})) {}

TraceStateHold& TraceStateHold::operator=(TraceStateHold&& other) noexcept {
  std::swap(span_, other.span_);
  return *this;
}

TraceStateHold::~TraceStateHold() {
  if (span_.span == 0) return;
  Table& all = table();
  const std::scoped_lock lock(all.mutex);
  const Entries::iterator entry = all.by_ids.find(span_)->second;
  if (--entry->holds != 0) return;
  entry->released = now();
  all.released.splice(all.released.end(), all.held, entry);
  if (all.released.size() > kMaxReleased) all.forget_earliest();
}

TraceState trace_state_of(const Link& span) {
  if (!ever_used) return nullptr;
  Table& all = table();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_ids.find(span);
  return found != all.by_ids.end() ? found->second->state : nullptr;
}

void forget_trace_states_before(Nanos time) {
  if (!ever_used) return;
  Table& all = table();
  const std::scoped_lock lock(all.mutex);
  while (!all.released.empty() && all.released.front().released < time) all.forget_earliest();
}

}  // namespace otel_gpu
