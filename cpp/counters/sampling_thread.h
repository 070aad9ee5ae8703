#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wakeup.h"
#include "counters/plan.h"
#include "model/event.h"

namespace otel_gpu::counters {

// The thread that holds one device's sampling hardware, on which the passes of counters and the
// windows of stall sampling take turns. It lets go while capture is off, and before the exit.
class SamplingThread {
 public:
  struct Results {
    std::vector<std::pair<const Pass*, Sample>> samples;
    std::vector<StallSamples> stalls;
    std::uint64_t lost = 0;
    Nanos read_until = 0;  // No sample that starts before this is still to come.
    // Capture was on between these times, so every operation in them is known.
    Nanos captured_from = 0;
    Nanos captured_until = 0;
    std::optional<Status> counters_status;
    std::optional<Status> stalls_status;
  };

  // Whether the settings ask for either feature.
  static bool asked_for();
  // Never destroyed. Tracer thread only.
  static SamplingThread& of(const Device* device);

  void set_capturing(bool capturing);
  // Waits a little for everything up to now to be read.
  void catch_up();
  Results take_results();

 private:
  struct Feature {
    std::string_view setting;
    Sampler* sampler = nullptr;
    std::atomic<std::optional<Status>> status{};
    Nanos retry_at = 0;
    bool has_run = false;

    [[nodiscard]] bool ready() const { return sampler != nullptr && retry_at <= now(); }
    void release() const {
      if (sampler != nullptr) sampler->release();
    }
  };

  explicit SamplingThread(const Device* device) : device_(device) {}

  void run();
  void prepare();
  void take_turn();
  void wait(Nanos time);
  template <class Action>
  void attempt(Feature& feature, Action action);
  void count(const Pass& pass, Nanos deadline);
  void read_counters(const Pass& pass);
  void sample_stalls();
  void read_stalls();
  void read_running_stalls();
  static void set_on(Feature& feature);
  bool wanted();

  const Device* device_;
  Wakeup wakeup_;
  std::atomic<Nanos> read_until_{0};         // Zero between the turns of counters.
  std::atomic<Nanos> stalls_read_until_{0};  // As of the last catch_up().
  std::atomic<bool> in_window_{false};
  std::atomic<bool> catching_up_{false};

  std::mutex mutex_;  // Never held across a vendor's call.
  Results results_;
  Nanos captured_from_ = 0;
  Nanos captured_until_ = 0;

  // The thread's own, but for their statuses.
  Feature counters_{.setting = "OTEL_GPU_COUNTERS"};
  Feature stalls_{.setting = "OTEL_GPU_STALLS"};
  std::unique_ptr<CounterSampler> counter_sampler_;
  std::unique_ptr<StallSampler> stall_sampler_;
  std::vector<Pass> passes_;
  std::size_t turns_ = 0;
};

}  // namespace otel_gpu::counters
