#include "capture/ranges.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include "capture/current_parent.h"
#include "capture/tracer.h"

namespace otel_gpu::ranges {
namespace {

constexpr std::size_t kMaxFrames = 128;
constexpr char kEndedTask = 0;  // Its address is in no thread's chain.

struct Frame {
  Note note;
  Task task = nullptr;
  unsigned refused = 0;  // Pushes inside it that found no room, and whose pops must do nothing.
  RangeId opened = 0;    // Ids count up, so these two order it among steps and phases.
  RangeId placed = 0;    // Later than `opened` if it was moved into one.
  bool pushed = false;
  bool announced = false;
  bool overlaps = false;  // It is a started range, or inside one.
};

bool is_after(RangeId one, RangeId other) { return static_cast<std::int32_t>(one - other) > 0; }

std::atomic<bool> in_use{false};  // Spares other programs' launches the thread-local.
std::atomic<RangeId> last_id{0};
// The started ranges that are open, by id, as any thread may end one.
std::array<std::atomic<RangeId>, 4096> running{};

RangeId new_id() {
  const RangeId id = ++last_id;
  return id != 0 ? id : ++last_id;
}

// If slots are scarce it takes another range's, which then covers no more launches.
RangeId new_running_id() {
  for (int attempt = 0;; ++attempt) {
    const RangeId id = new_id();
    std::atomic<RangeId>& slot = running[id % running.size()];
    if (slot != 0 && attempt < 8) continue;
    slot = id;
    return id;
  }
}

void set_name(Note& note, std::string_view name) {
  std::size_t size = std::min(name.size(), note.name_bytes.size());
  while (size < name.size() && size > 0 && (static_cast<std::uint8_t>(name[size]) & 0xC0U) == 0x80U)
    --size;  // Not in the middle of a character.
  note.name_size = static_cast<std::uint8_t>(name.copy(note.name_bytes.data(), size));
}

Note starting(const Parent& around, Kind kind, std::string_view name, Nanos time,
              RangeId id = new_id()) {
  Note note{.parent = around, .start = time, .id = id, .kind = kind};
  set_name(note, name);
  return note;
}

bool send_start(const Note& note) {
  Tracer& tracer = Tracer::instance();
  return tracer.capturing() && tracer.note_range(note);
}

void send_end(RangeId range, Nanos time, std::string_view new_name = {}) {
  Note note{.end = time, .id = range};
  set_name(note, new_name);
  Tracer::instance().note_range(note);
}

// For the phases that a thread has started lately: how many pushed ranges lasted through each, the
// last time that it ran. Phases are told apart by the hash of their name.
class PhaseDepths {
 public:
  [[nodiscard]] std::optional<std::size_t> get(std::size_t phase) const {
    const auto found = std::ranges::find(entries_, phase, &Entry::phase);
    return found != entries_.end() ? found->depth : std::nullopt;
  }

  void set(std::size_t phase, std::size_t depth) {
    const auto found = std::ranges::find(entries_, phase, &Entry::phase);
    Entry& entry = found != entries_.end() ? *found : entries_[added_++ % entries_.size()];
    entry = {.phase = phase, .depth = static_cast<std::uint8_t>(depth)};
  }

 private:
  struct Entry {
    std::size_t phase = 0;
    std::optional<std::uint8_t> depth;
  };
  static_assert(kMaxFrames <= UINT8_MAX);

  std::array<Entry, 8> entries_{};
  std::size_t added_ = 0;
};

// A thread's open ranges, the latest last. The tracer thread hears of a pushed one only when
// something needs it as a parent, so one that was opened before CUDA started, or in a pause, still
// counts.
//
// The ranges of tasks that take turns on the thread lie between each other here. Each covers only
// its own task, and what runs inside that one.
class Stack {
 public:
  // Null if it is full.
  Frame* open(const char* domain, std::string_view name, bool pushed) {
    if (!in_use.load(std::memory_order_relaxed)) in_use = true;
    if (frames_ == nullptr && !allocate()) return nullptr;
    size_ -= std::ranges::remove_if(frames(), has_ended).size();
    if (size_ == kMaxFrames && !make_room()) return nullptr;
    const Parent around = current_span();
    Frame& frame = frames_[size_++];
    const RangeId id = pushed ? new_id() : new_running_id();
    frame = {.note = starting(around, Kind::range, name, now(), id),
             .task = current_tasks().running(),
             .opened = id,
             .placed = id,
             .pushed = pushed,
             .overlaps = !pushed};
    frame.note.domain = domain;
    return &frame;
  }

  void push(const char* domain, std::string_view name) {
    if (open(domain, name, true) == nullptr) ++refused(domain, current_tasks().running());
  }

  void pop(const char* domain) {
    const TaskChain tasks = current_tasks();
    if (unsigned& count = refused(domain, tasks.running()); count != 0) {
      --count;
    } else if (Frame* frame = to_pop(domain, tasks)) {
      close(*frame);
    }
  }

  template <class Matches>
  Frame* last(Matches matches) {
    const std::span<Frame> all = frames();
    const auto found = std::find_if(all.rbegin(), all.rend(), matches);
    return found != all.rend() ? &*found : nullptr;
  }

  void close(Frame& frame) {
    frame.note.end = now();
    if (frame.announced) {
      send_end(frame.note.id, frame.note.end);
    } else {
      announce(frame, current_tasks());
    }
    remove(frame);
  }

  void task_ended(Task task) {
    for (Frame& frame : frames()) {
      if (frame.task == task) frame.task = &kEndedTask;
    }
  }

  void announce(Frame& frame, const TaskChain& tasks) {
    if (!Tracer::instance().capturing()) return;
    // Tasks that have ended cannot be told apart.
    const std::span<Frame> before(frames_, frame.task != &kEndedTask ? &frame : frames_);
    if (const Frame* outer =
            innermost(frame.note.parent, tasks.from(frame.task), before, !frame.pushed)) {
      frame.note.parent.range = outer->note.id;
      frame.overlaps |= outer->overlaps;
    }
    frame.announced = send_start(frame.note);
  }

  RangeId innermost(const Parent& around) { return range_among(around, frames()); }

  // A step or a phase is noticed late, when ranges that belong inside it may be open already. Loops
  // repeat, so as many ranges are taken to be around it as lasted through one before.
  void step_started(const Parent& step, const Parent& outside) {
    const RangeId before = std::exchange(step_, step.range);
    if (before == 0) return;
    // The most so far, since an epoch's may just have ended.
    around_steps_ = std::max(around_steps_, pushed_before(before));
    const Frame* first_inside = deeper_than(around_steps_).data();
    for (Frame& frame : frames()) {
      const bool same_span = frame.note.parent.ended || frame.note.parent.span == step.span;
      if (frame.pushed && is_after(frame.opened, before) && same_span)
        move(frame, &frame >= first_inside ? step : outside);
    }
  }

  // The range that the phase goes under.
  RangeId around(std::size_t phase, const Parent& step) {
    return range_among(step, frames().first(size_ - inside(phase).size()));
  }

  void phase_started(std::size_t phase, const Parent& started) {
    phase_ = {started.range, phase};
    for (Frame& frame : inside(phase)) {
      if (!frame.pushed || frame.note.parent.trace != started.trace ||
          !is_after(frame.placed, step_))
        continue;
      frame.placed = new_id();
      if (!frame.announced) frame.note.parent = started;
    }
  }

  void ended(RangeId step_or_phase) {
    if (step_or_phase == phase_.first)
      around_phases_.set(phase_.second, pushed_before(step_or_phase));
  }

 private:
  // Not in the thread-local itself, which comes out of every thread's stack if we are preloaded.
  // A key's destructor, unlike a thread-local's, leaves the main thread its ranges during exit().
  bool allocate() {
    static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
      const auto release = [](void* stack) {
        delete[] std::exchange(*static_cast<Stack*>(stack), {}).frames_;
      };
      pthread_key_t made{};
      if (pthread_key_create(&made, release) != 0) return std::nullopt;
      return made;
    }();
    if (key && pthread_setspecific(*key, this) == 0) frames_ = new (std::nothrow) Frame[kMaxFrames];
    return frames_ != nullptr;
  }

  // A started range can do without its frame, and still end. A task that is gone has most likely
  // left its pushed ones behind for good, as when it is cancelled.
  bool make_room() {
    const auto oldest = std::ranges::find_if(
        frames(), [](const Frame& frame) { return !frame.pushed || frame.task == &kEndedTask; });
    if (oldest == frames().end()) return false;
    if (oldest->pushed) refused_ += 1 + oldest->refused;
    remove(*oldest);
    return true;
  }

  void remove(Frame& frame) {
    std::copy(&frame + 1, frames_ + size_, &frame);
    --size_;
  }

  template <class Matches>
  Frame* last_pushed(const char* domain, Matches matches_task) {
    return last([&](const Frame& frame) {
      return frame.pushed && frame.note.domain == domain && matches_task(frame.task);
    });
  }

  Frame* last_pushed_by(const char* domain, Task task) {
    return last_pushed(domain, [&](Task each) { return each == task; });
  }

  unsigned& refused(const char* domain, Task task) {
    Frame* own = last_pushed_by(domain, task);
    return own != nullptr ? own->refused : refused_;
  }

  // A task that has pushed nothing pops for another: most likely for one that is gone, or for one
  // that it runs inside of, though not for the code around the event loop.
  Frame* to_pop(const char* domain, const TaskChain& tasks) {
    Frame* frame = last_pushed_by(domain, tasks.running());
    if (frame != nullptr) return frame;
    frame = last_pushed(domain, [&](Task task) {
      return task == &kEndedTask || (task != tasks.outermost() && tasks.is_inside(task));
    });
    return frame != nullptr ? frame : last_pushed(domain, [](Task) { return true; });
  }

  static bool has_ended(const Frame& frame) {
    const RangeId id = frame.note.id;
    return !frame.pushed && running[id % running.size()].load(std::memory_order_relaxed) != id;
  }

  // Not if a span, a step or a phase has started inside it.
  static bool covers(const Frame& frame, const Parent& around) {
    const Note& note = frame.note;
    return note.parent.span == around.span && note.parent.trace == around.trace &&
           (around.range == 0 || is_after(frame.placed, around.range));
  }

  // One that the tracer thread knows of is cut in two, as it is in another trace.
  static void move(Frame& frame, const Parent& parent) {
    if (std::exchange(frame.announced, false)) {
      frame.note.start = now();
      send_end(std::exchange(frame.note.id, new_id()), frame.note.start);
    }
    frame.note.parent = parent;
    frame.placed = new_id();
  }

  std::size_t pushed_before(RangeId id) {
    return static_cast<std::size_t>(std::ranges::count_if(
        frames(), [&](const Frame& frame) { return frame.pushed && is_after(id, frame.opened); }));
  }

  // Only pushed frames count towards a depth.
  std::span<Frame> deeper_than(std::size_t depth) {
    std::size_t passed = 0;
    const auto is_first = [&](const Frame& frame) { return frame.pushed && passed++ == depth; };
    return {std::ranges::find_if(frames(), is_first), frames().end()};
  }

  std::span<Frame> inside(std::size_t phase) {
    return deeper_than(around_phases_.get(phase).value_or(kMaxFrames));
  }

  std::span<Frame> frames() { return {frames_, size_}; }

  RangeId range_among(const Parent& around, std::span<Frame> among) {
    if (among.empty()) return around.range;
    const Frame* frame = innermost(around, current_tasks(), among, false);
    return frame != nullptr ? frame->note.id : around.range;
  }

  // Started ranges overlap freely, so one is never taken to be inside another.
  Frame* innermost(const Parent& around, const TaskChain& tasks, std::span<Frame> among,
                   bool of_started) {
    for (std::size_t i = among.size(); i-- > 0;) {
      Frame& frame = among[i];
      if (!tasks.is_inside(frame.task) || !covers(frame, around) || has_ended(frame)) continue;
      if (!frame.announced) announce(frame, tasks);
      if (of_started && frame.overlaps) continue;
      return frame.announced ? &frame : nullptr;
    }
    return nullptr;
  }

  Frame* frames_ = nullptr;
  std::size_t size_ = 0;
  unsigned refused_ = 0;  // As a frame's, for the tasks that have none.
  RangeId step_ = 0;      // The latest, as is the phase.
  std::pair<RangeId, std::size_t> phase_{};
  std::size_t around_steps_ = 0;
  PhaseDepths around_phases_;
};

constinit thread_local Stack stack;

Parent started(const Note& note) {
  Parent parent = note.parent;
  parent.range = send_start(note) ? note.id : 0;
  return parent;
}

}  // namespace

void push(const char* domain, std::string_view name) noexcept { stack.push(domain, name); }

void pop(const char* domain) noexcept { stack.pop(domain); }

RangeId start(const char* domain, std::string_view name) noexcept {
  Frame* frame = stack.open(domain, name, false);
  if (frame == nullptr) return 0;
  stack.announce(*frame, current_tasks());
  return frame->note.id;
}

void end(RangeId range) noexcept {
  if (range == 0) return;
  if (Frame* own = stack.last([&](const Frame& frame) { return frame.note.id == range; })) {
    stack.close(*own);
  } else {
    send_end(range, now());
  }
  running[range % running.size()].compare_exchange_strong(range, 0);
}

RangeId innermost(const Parent& around) noexcept {
  return in_use.load(std::memory_order_relaxed) ? stack.innermost(around) : around.range;
}

void task_ended(Task task) noexcept {
  if (in_use.load(std::memory_order_relaxed)) stack.task_ended(task);
}

Parent start_step(const Parent& around, std::string_view name, std::int64_t number,
                  Nanos time) noexcept {
  Note note = starting(around, Kind::step, name, time);
  note.number = number;
  const Parent step = started(note);
  if (step.range != 0) stack.step_started(step, around.known() ? around : Parent{});
  return step;
}

Parent start_phase(const Parent& step, std::string_view name, Nanos time) noexcept {
  if (step.range == 0) return step;
  const std::size_t phase = std::hash<std::string_view>()(name);
  Parent around = step;
  around.range = stack.around(phase, step);
  const Parent own = started(starting(around, Kind::phase, name, time));
  if (own.range != 0) stack.phase_started(phase, own);
  return own;
}

void end(const Parent& started, Nanos time, std::string_view new_name) noexcept {
  if (started.range == 0) return;
  stack.ended(started.range);
  send_end(started.range, time, new_name);
}

}  // namespace otel_gpu::ranges
