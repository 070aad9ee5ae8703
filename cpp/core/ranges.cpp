#include "core/ranges.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>
#include <utility>

#include "core/tracer.h"

namespace otel_gpu {
namespace ranges {
namespace {

struct Frame {
  Note note;
  RangeId opened = 0;  // Ids count up, so these two order it among steps and phases.
  RangeId placed = 0;  // Later than `opened` if it was moved into one.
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

// A thread's open ranges, the latest last. The collector hears of a pushed one only when something
// needs it as a parent, so one that was opened before CUDA started, or in a pause, still counts.
class Stack {
 public:
  // Null if it is full.
  Frame* open(const char* domain, std::string_view name, bool pushed) {
    if (!in_use.load(std::memory_order_relaxed)) in_use = true;
    size_ -= std::ranges::remove_if(frames(), has_ended).size();
    if (size_ == frames_.size()) {
      // The oldest started range can do without its frame, and still end.
      const auto oldest = std::ranges::find(frames_, false, &Frame::pushed);
      if (oldest == frames_.end()) return nullptr;
      std::shift_left(oldest, frames_.end(), 1);
      --size_;
    }
    const Parent around = current_span();
    Frame& frame = frames_[size_++];
    const RangeId id = pushed ? new_id() : new_running_id();
    frame = {.note = starting(around, Kind::range, name, now(), id),
             .opened = id,
             .placed = id,
             .pushed = pushed,
             .overlaps = !pushed};
    frame.note.domain = domain;
    return &frame;
  }

  template <class Matches>
  bool close_last(Matches matches) {
    for (std::size_t i = size_; i-- > 0;) {
      Frame& frame = frames_[i];
      if (!matches(frame)) continue;
      frame.note.end = now();
      if (frame.announced) {
        send_end(frame.note.id, frame.note.end);
      } else {
        announce(frame);
      }
      std::ranges::copy(frames().subspan(i + 1), &frame);
      --size_;
      return true;
    }
    return false;
  }

  void announce(Frame& frame) {
    if (!Tracer::instance().capturing()) return;
    if (const Frame* outer =
            innermost(frame.note.parent, {frames_.data(), &frame}, !frame.pushed)) {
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
  RangeId around(Phase phase, const Parent& step) {
    return range_among(step, frames().first(size_ - inside(phase).size()));
  }

  void phase_started(Phase phase, const Parent& started) {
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
      around_phase_[index_of(phase_.second)] = pushed_before(step_or_phase);
  }

  unsigned too_deep = 0;  // Pushes that found no room, and whose pops must do nothing.

 private:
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

  // One that the collector knows of is cut in two, as it is in another trace.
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

  std::span<Frame> inside(Phase phase) {
    return deeper_than(around_phase_[index_of(phase)].value_or(frames_.size()));
  }

  std::span<Frame> frames() { return {frames_.data(), size_}; }

  RangeId range_among(const Parent& around, std::span<Frame> among) {
    const Frame* frame = innermost(around, among, false);
    return frame != nullptr ? frame->note.id : around.range;
  }

  // Started ranges overlap freely, so one is never taken to be inside another.
  Frame* innermost(const Parent& around, std::span<Frame> among, bool of_started) {
    for (std::size_t i = among.size(); i-- > 0;) {
      Frame& frame = among[i];
      if (!covers(frame, around) || has_ended(frame)) continue;
      if (!frame.announced) announce(frame);
      if (of_started && frame.overlaps) continue;
      return frame.announced ? &frame : nullptr;
    }
    return nullptr;
  }

  std::array<Frame, 32> frames_{};
  std::size_t size_ = 0;
  RangeId step_ = 0;  // The latest, as is the phase.
  std::pair<RangeId, Phase> phase_{};
  std::size_t around_steps_ = 0;
  std::array<std::optional<std::size_t>, kPhases.size()> around_phase_{};
};

constinit thread_local Stack stack;

Parent started(const Note& note) {
  Parent parent = note.parent;
  parent.range = send_start(note) ? note.id : 0;
  return parent;
}

}  // namespace

void push(const char* domain, std::string_view name) noexcept {
  if (stack.too_deep != 0 || stack.open(domain, name, true) == nullptr) ++stack.too_deep;
}

void pop(const char* domain) noexcept {
  if (stack.too_deep != 0) {
    --stack.too_deep;
  } else {
    stack.close_last(
        [&](const Frame& frame) { return frame.pushed && frame.note.domain == domain; });
  }
}

RangeId start(const char* domain, std::string_view name) noexcept {
  Frame* frame = stack.open(domain, name, false);
  if (frame == nullptr) return 0;
  stack.announce(*frame);
  return frame->note.id;
}

void end(RangeId range) noexcept {
  if (range == 0) return;
  if (!stack.close_last([&](const Frame& frame) { return frame.note.id == range; }))
    send_end(range, now());
  running[range % running.size()].compare_exchange_strong(range, 0);
}

Parent start_step(const Parent& around, std::int64_t number, Nanos time) noexcept {
  Note note = starting(around, Kind::step, "train.step", time);
  note.number = number;
  const Parent step = started(note);
  if (step.range != 0) stack.step_started(step, around.known() ? around : Parent{});
  return step;
}

Parent start_phase(const Parent& step, Phase phase, Nanos time) noexcept {
  if (step.range == 0) return step;
  Parent around = step;
  around.range = stack.around(phase, step);
  const Parent own = started(starting(around, Kind::phase, kPhases[index_of(phase)], time));
  if (own.range != 0) stack.phase_started(phase, own);
  return own;
}

void end(const Parent& started, Nanos time, std::string_view new_name) noexcept {
  if (started.range == 0) return;
  stack.ended(started.range);
  send_end(started.range, time, new_name);
}

}  // namespace ranges

Parent current_parent(Purpose purpose) noexcept {
  Parent parent = current_span(purpose);
  if (ranges::in_use.load(std::memory_order_relaxed))
    parent.range = ranges::stack.innermost(parent);
  return parent;
}

}  // namespace otel_gpu
