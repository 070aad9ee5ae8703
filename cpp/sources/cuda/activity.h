#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <vector>

#include "capture/tracer.h"
#include "sources/cuda/buffers.h"
#include "sources/cuda/libraries.h"
#include "sources/cuda/records.h"
#include "sources/cuda/subscriber.h"

namespace otel_gpu::cuda {

// CUPTI's activity records, which have one owner in a process. We lend them to another profiler
// from the first kind that it enables until the last that it disables.
class Activity {
 public:
  struct Harvest {
    Buffers::List buffers;
    std::uint64_t dropped = 0;  // Records that found no room, since the last harvest.
    Nanos flushed = 0;
    Nanos reported_until = 0;
    Nanos clock_offset = 0;   // CUPTI's clock minus ours.
    Nanos clock_stepped = 0;  // When we last saw that clock jump.
  };

  // One in a process, as CUPTI's callbacks carry no pointer.
  Activity(const Cupti& cupti, Tracer& tracer, Subscriber& subscriber, bool whole_graphs);

  // CUPTI 13.0 can segfault in its own thread if the records of copies or fills are switched while
  // the program makes some. So there they stay on in a pause, and only the kernels' are switched.
  CUptiResult set_capturing(bool capturing);
  // Once the driver is initialised. They stay on, as they cost nothing without managed memory.
  bool enable_unified_memory();

  // The last one of a run is forced. That also takes the records of what is still running, without
  // their times.
  Harvest harvest(bool forced);
  Buffers& buffers() { return buffers_; }
  [[nodiscard]] const Records& records() const { return records_; }

  // What another profiler's calls to CUPTI become.
  void other_register_buffers(CUpti_BuffersCallbackRequestFunc request,
                              CUpti_BuffersCallbackCompleteFunc complete);
  void other_register_clock(CUpti_TimestampCallbackFunc clock);
  CUptiResult other_enable(CUpti_ActivityKind kind);
  CUptiResult other_disable(CUpti_ActivityKind kind);
  CUptiResult other_flush(std::uint32_t flags);

 private:
  struct OtherProfilersBuffer {
    CUcontext context;
    std::uint32_t stream;
    std::uint8_t* bytes;
    std::size_t size;
    std::size_t filled;
  };

  void on_request(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records);
  void on_complete(const OtherProfilersBuffer& buffer);

  // After a fatal error, a call could start CUPTI again, in the middle of the program's work.
  [[nodiscard]] bool stopped() const { return subscriber_.fatal_error() != CUPTI_SUCCESS; }
  CUptiResult switch_kind(CUpti_ActivityKind kind, bool on);
  CUptiResult switch_our_kinds();
  CUptiResult switch_kinds(bool kernels, bool copies);
  void collect_every_buffer();
  void measure_clock();
  void install_our_clock();
  void install_others_clock();
  void set_parking(bool parking);
  void lend();
  void take_back();
  void deliver_parked();

  static inline Activity* instance_ = nullptr;

  const Cupti& cupti_;
  Tracer& tracer_;
  Subscriber& subscriber_;
  const bool whole_graphs_;
  const bool keeps_copies_on_;
  const Records records_;
  Buffers buffers_;
  std::atomic<bool> lent_{false};
  std::atomic<bool> capturing_{false};
  std::atomic<bool> between_runs_{false};
  std::atomic<std::uint64_t> dropped_{0};

  std::mutex mutex_;  // Never taken in a callback from CUPTI.
  bool kernels_on_ = false;
  bool copies_on_ = false;
  bool unified_memory_ = false;
  ClockOffset cupti_clock_;
  std::atomic<Nanos> clock_offset_{0};
  bool clock_replaced_ = false;
  Nanos clock_stepped_ = 0;
  std::set<CUpti_ActivityKind> others_kinds_;
  CUpti_TimestampCallbackFunc others_clock_ = nullptr;

  std::atomic<CUpti_BuffersCallbackRequestFunc> others_request_{nullptr};
  std::atomic<CUpti_BuffersCallbackCompleteFunc> others_complete_{nullptr};
  std::atomic<int> others_buffers_held_{0};
  std::mutex parked_mutex_;
  bool parking_ = false;
  std::vector<OtherProfilersBuffer> parked_;
};

}  // namespace otel_gpu::cuda
