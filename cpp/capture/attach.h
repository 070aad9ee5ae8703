#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/problems.h"
#include "base/thread.h"
#include "capture/tracer.h"

namespace otel_gpu {

// For every vendor's hook, before it reads the options or attaches a source. Returns whether the
// tracer is started, by Python or by this call. Any thread, any number of times.
bool ensure_started() noexcept;

// What ensure_started() calls. It starts a run in a process that has no Python to do so.
using Starter = void (*)() noexcept;
void set_starter(Starter starter) noexcept;

// The ways in which vendors differ when they are attached.
struct AttachRules {
  std::string_view vendor;    // As `otel-gpu doctor` names it.
  std::string_view headline;  // How the line starts that reports a failure.
  // Whether other threads wait while one attaches, so that their first launches are not missed.
  // That is safe only if they cannot be holding a lock of the vendor's that attaching needs.
  bool others_wait;
  // Whether a forked child may make an attempt of its own after its parent has made one.
  bool again_in_child;
};

// One process's one attempt to attach to a vendor, which calls us from any thread and any number of
// times. Declare it constinit, since a vendor may call before our constructors have run.
class AttachOnce {
 public:
  explicit constexpr AttachOnce(const AttachRules& rules) : rules_(rules) {}

  // Runs `action` unless an attempt has been made. One that failed is not repeated.
  template <class Action>
  void once(Action action) noexcept {
    if (finished()) return;
    reset_at_forks();
    const auto lock = rules_.others_wait ? hold_off_attempts() : Lock();
    if (attempted_.exchange(true)) return;
    const SignalsBlocked blocked;  // For the threads that the vendor's tracing library starts.
    succeeds(action);
    finished_ = true;
  }

  // Runs `action` in any case. What it throws is reported, and never reaches the vendor's code.
  template <class Action>
  bool succeeds(Action action) const noexcept {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      report(error);
      return false;
    }
  }
  void report(const std::exception& error) const noexcept {
    report_problem(rules_.vendor, rules_.headline, error);
  }

  [[nodiscard]] bool attempted() const noexcept { return attempted_.load(); }
  [[nodiscard]] bool finished() const noexcept { return finished_.load(); }
  // Whether once() is worth calling: it has not finished, and the tracer is started.
  [[nodiscard]] bool is_due() const noexcept { return !finished() && ensure_started(); }

  // Where others wait, this keeps their attempts from starting. The holder may still make one.
  using Lock = std::unique_lock<std::recursive_mutex>;
  [[nodiscard]] Lock hold_off_attempts() { return Lock(mutex_); }

 protected:
  std::atomic<Source*> source_{nullptr};

 private:
  void reset_at_forks() noexcept;
  static void reset_all_in_child() noexcept;

  AttachRules rules_;
  std::recursive_mutex mutex_;  // Attaching calls the vendor, which may call our hook again.
  std::atomic<bool> attempted_{false};
  std::atomic<bool> finished_{false};
  std::atomic<bool> listed_{false};
  AttachOnce* next_listed_ = nullptr;
};

// The same, for an attempt that makes a source.
template <class VendorSource>
class Attachment : public AttachOnce {
 public:
  using AttachOnce::AttachOnce;

  // Inside once(). The source is published first, because the tracer switches its callbacks on.
  void add_to_tracer(VendorSource& source) {
    source_ = &source;
    Tracer::instance().attach(source);
  }
  // It is never destroyed, since the vendor may call it until the process is gone.
  void add_to_tracer(std::unique_ptr<VendorSource> source) { add_to_tracer(*source.release()); }

  // Null until there is one. A forked child never gets its parent's, which has no tracer there.
  [[nodiscard]] VendorSource* source() const noexcept {
    return static_cast<VendorSource*>(source_.load(std::memory_order_acquire));
  }
};

}  // namespace otel_gpu
