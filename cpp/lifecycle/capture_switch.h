#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "base/api.h"
#include "capture/tracer.h"
#include "lifecycle/steering.h"

namespace otel_gpu::lifecycle {

// Decides when the drivers record: unless paused and, with OTEL_GPU_CAPTURE=sampled, only while a
// sampled span or step is open. Any thread.
class OTEL_GPU_API CaptureSwitch {
 public:
  explicit CaptureSwitch(Tracer& tracer) : tracer_(tracer) {}

  // The program's own pause.
  void set_paused(bool paused);
  // It takes no lock, so a forked child may ask its parent's switch.
  [[nodiscard]] bool paused_by_program() const { return paused_by_program_; }
  // The program cannot lift a pause from outside, but a resume from outside lifts the program's.
  void follow(Steering::State outside);
  // Whether Python has a sampled span or step open.
  void set_sampled_in_python(bool open);
  // After a thread's parent has changed through the C interface.
  void parents_changed();
  // From now on it leaves the tracer alone, which may belong to a later run.
  void close();

  // `listener` is told whether capture is on, as each later run starts and after every change.
  // It is called on any thread, without the GIL.
  using Listener = void (*)(bool on);
  static void set_listener(Listener listener);

 private:
  void apply();

  Tracer& tracer_;
  const pid_t process_ = getpid();
  std::atomic<bool> paused_by_program_{false};
  std::atomic<bool> paused_from_outside_{false};
  std::atomic<bool> sampled_in_python_{false};
  std::mutex mutex_;
  std::optional<bool> applied_;
  bool closed_ = false;
};

}  // namespace otel_gpu::lifecycle
