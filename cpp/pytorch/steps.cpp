#include "pytorch/steps.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "python/current_span.h"
#include "python/span_hooks.h"
#include "pytorch/backward.h"
#include "pytorch/training_loop.h"

namespace nb = nanobind;

namespace otel_gpu::pytorch {
namespace {

enum class Call : std::uint8_t { setup, iterate, fetch, optimizer, scaler, zero_grad, capture };

// Another thread takes a loop only to end an overdue step, and a launch never waits for that.
struct SharedLoop {
  bool try_lock() noexcept { return !busy.exchange(true, std::memory_order_acquire); }
  void lock() noexcept {
    while (!try_lock()) std::this_thread::yield();
  }
  void unlock() noexcept {
    deadline.store(loop.deadline(), std::memory_order_relaxed);
    wants_capture.store(loop.wants_capture(), std::memory_order_relaxed);
    busy.store(false, std::memory_order_release);
  }

  TrainingLoop loop;
  std::atomic<bool> busy{false};
  std::atomic<Nanos> deadline{0};
  std::atomic<bool> wants_capture{false};
};

std::atomic<bool> following{false};
thread_local SharedLoop* own = nullptr;

// Guarded by the GIL. Never destroyed, as a daemon thread may be training at exit.
auto* loops = new std::vector<std::shared_ptr<SharedLoop>>;
std::uint64_t optimizer_calls_in_backward = 0;
bool last_capture_answer = false;

// Autograd's own threads run hooks and nested passes, which are part of another thread's step.
SharedLoop* own_loop() {
  if (!following || on_backward_thread()) return nullptr;
  if (own == nullptr) {
    thread_local struct Holder {
      std::shared_ptr<SharedLoop> loop;
      ~Holder() { own = nullptr; }  // Another library's destructor may still call the driver.
    } while_thread_lives;
    while_thread_lives.loop = loops->emplace_back(std::make_shared<SharedLoop>());
    own = while_thread_lives.loop.get();
  }
  return own;
}

bool wants_capture() {
  return std::ranges::any_of(*loops, [](const auto& each) { return each->wants_capture.load(); });
}

// Returns whether Python has to choose a trace or switch capture.
template <class Change>
bool change(SharedLoop* shared, Change apply) {
  if (shared == nullptr) return false;
  std::unique_lock lock(*shared);
  apply(shared->loop);
  const bool needs_trace = shared->loop.needs_trace();
  lock.unlock();
  return needs_trace || wants_capture() != last_capture_answer;
}

// A thread that only fetches is loading ahead for another.
SharedLoop* loop_for(Call call) {
  const bool trains = call == Call::setup || call == Call::optimizer || call == Call::scaler;
  return trains || own != nullptr ? own_loop() : nullptr;
}

bool call_started(Call call, nb::handle subject, bool has_closure) {
  if (call == Call::optimizer && on_backward_thread()) ++optimizer_calls_in_backward;
  return change(loop_for(call), [&](TrainingLoop& loop) {
    if (call == Call::iterate) loop.fetch_started(nullptr, python::under_span());
    if (call == Call::fetch) loop.fetch_started(subject.ptr(), python::under_span());
    if (call == Call::optimizer) loop.optimizer_started(subject.ptr(), has_closure);
    if (call == Call::scaler) loop.optimizer_started(nullptr, false);
  });
}

bool call_ended(Call call, bool returned) {
  return change(loop_for(call), [&](TrainingLoop& loop) {
    if (call == Call::setup) loop.expect_steps();
    if (call == Call::iterate || call == Call::fetch) loop.fetch_ended(returned);
    if (call == Call::optimizer || call == Call::scaler) loop.optimizer_ended();
    if (call == Call::zero_grad) loop.gradients_cleared();
    if (call == Call::capture) loop.end_updated_step();  // Or it would take in the graph's replays.
  });
}

void end_overdue_steps() {
  const auto overdue = [time = now()](Nanos deadline) { return deadline != 0 && deadline < time; };
  std::erase_if(*loops, [&](const std::shared_ptr<SharedLoop>& shared) {
    const bool thread_gone = shared.use_count() == 1;
    if (!thread_gone && !overdue(shared->deadline)) return false;
    const std::scoped_lock lock(*shared);
    if (thread_gone) shared->loop.finish();
    if (overdue(shared->loop.deadline())) shared->loop.time_out();
    return thread_gone;
  });
}

void for_each_loop(void (TrainingLoop::*action)()) {
  for (const auto& shared : *loops) change(shared.get(), std::mem_fn(action));
}

}  // namespace

Parent step_parent(Purpose purpose) noexcept {
  if (!following.load(std::memory_order_relaxed) || own == nullptr) return {};
  const std::unique_lock lock(*own, std::try_to_lock);
  return lock ? own->loop.launching(purpose) : Parent{};
}

std::uint64_t backward_started() noexcept {
  change(own_loop(), [](TrainingLoop& loop) { loop.backward_started(python::under_span()); });
  return optimizer_calls_in_backward;
}

void backward_ended(std::uint64_t started) noexcept {
  change(own_loop(),
         [&](TrainingLoop& loop) { loop.backward_ended(optimizer_calls_in_backward != started); });
}

void define_steps(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, [] {
    own = nullptr;
    loops = new std::remove_pointer_t<decltype(loops)>;  // The parent reports its own steps.
  });
  nb::enum_<Call>(module, "Call")
      .value("SETUP", Call::setup)
      .value("ITERATE", Call::iterate)
      .value("FETCH", Call::fetch)
      .value("OPTIMIZER", Call::optimizer)
      .value("SCALER", Call::scaler)
      .value("ZERO_GRAD", Call::zero_grad)
      .value("CAPTURE", Call::capture);
  module.def("call_started", call_started);
  module.def("call_ended", call_ended);
  module.def("follow_steps", [](bool follow) {
    following = follow;
    if (!follow) for_each_loop(&TrainingLoop::finish);
  });
  module.def("step_needs_trace", [] {
    bool needs = false;
    change(own_loop(), [&](const TrainingLoop& loop) { needs = loop.needs_trace(); });
    return needs;
  });
  module.def("set_step_trace", [](const nb::int_& trace, SpanId parent, bool sampled) {
    const Parent around{.trace = python::to_trace_id(trace),
                        .span = parent,
                        .sampled = sampled,
                        .shared = parent != 0};
    change(own_loop(), [&](TrainingLoop& loop) { loop.set_next_trace(around); });
  });
  module.def("steps_want_capture", [] { return last_capture_answer = wants_capture(); });
  module.def("end_overdue_steps", end_overdue_steps);
  module.def("end_finished_steps", [] { for_each_loop(&TrainingLoop::end_updated_step); });
}

}  // namespace otel_gpu::pytorch
