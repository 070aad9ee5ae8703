#include "lifecycle/capture_switch.h"

#include <pthread.h>

#include <atomic>
#include <utility>

#include "lifecycle/parents.h"
#include "model/options.h"

namespace otel_gpu::lifecycle {
namespace {

// Not a member, since a forked child starts a new run with its parent's hooks in place.
std::atomic<CaptureSwitch::Listener> current_listener{nullptr};

// A listener takes its library's locks, which a fork from another thread must not copy while held.
void tell_listener(bool on) {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  const CaptureSwitch::Listener listener = current_listener.load();
  if (listener == nullptr) return;
  const std::scoped_lock lock(mutex);
  listener(on);
}

}  // namespace

void CaptureSwitch::set_paused(bool paused) {
  paused_by_program_ = paused;
  apply();
}

void CaptureSwitch::follow(Steering::State outside) {
  paused_from_outside_ = outside.paused;
  if (outside.just_resumed) paused_by_program_ = false;
  apply();
}

void CaptureSwitch::set_sampled_in_python(bool open) {
  sampled_in_python_ = open;
  apply();
}

void CaptureSwitch::parents_changed() {
  if (options().only_sampled) apply();
}

void CaptureSwitch::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
}

void CaptureSwitch::set_listener(Listener listener) { current_listener = listener; }

void CaptureSwitch::apply() {
  // A forked child may reach its parent's switch, whose mutex another thread held at the fork.
  if (getpid() != process_) return;
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  const bool wanted = !options().only_sampled || sampled_in_python_ || sampled_parent_is_open();
  const bool on = wanted && !paused_by_program_ && !paused_from_outside_;
  if (std::exchange(applied_, on) == on) return;
  tracer_.set_paused(!on);
  tell_listener(on);
}

}  // namespace otel_gpu::lifecycle
