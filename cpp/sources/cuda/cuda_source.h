#pragma once

#include <atomic>
#include <optional>

#include "capture/source.h"
#include "capture/tracer.h"
#include "sources/cuda/activity.h"
#include "sources/cuda/decoder.h"
#include "sources/cuda/subscriber.h"
#include "sources/nccl/kernels.h"

namespace otel_gpu::cuda {

class CudaSource final : public Source {
 public:
  CudaSource(const Driver& driver, const Cupti& cupti, Tracer& tracer, bool whole_graphs);

  void set_capturing(bool capturing) override;
  Nanos poll(EventSink& sink) override;
  void abandon(EventSink& sink) override;

 private:
  Nanos report(Activity::Harvest harvest, EventSink& sink);
  // Counts, or at least says, what CUPTI does not record.
  void report_gaps(Nanos reported_until, bool last, EventSink& sink);

  Driver driver_;
  Cupti cupti_;
  const bool whole_graphs_;
  Losses& losses_;
  Subscriber subscriber_;
  Activity activity_;
  nccl::Kernels nccl_;
  Decoder decoder_;
  std::atomic<bool> capturing_{false};
  std::atomic<bool> captured_lately_{false};
  std::optional<bool> unified_memory_;
  bool warned_of_missing_ = false;
  bool warned_of_stop_ = false;
  bool warned_of_device_launches_ = false;
};

}  // namespace otel_gpu::cuda
