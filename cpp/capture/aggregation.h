#pragma once

#include <string_view>
#include <vector>

#include "base/api.h"
#include "capture/ranges.h"
#include "model/allocations.h"
#include "model/event.h"
#include "model/parent.h"

namespace otel_gpu {

// Takes all that the tracer thread gathers, a round at a time.
class OTEL_GPU_API Aggregation {
 public:
  virtual ~Aggregation() = default;

  virtual void begin_round() = 0;
  virtual void add(const Event& event, const Launch& launch) = 0;
  virtual void add(const ranges::Note& note) = 0;
  virtual Allocations& allocations() = 0;
  virtual void span_linked(SpanId span, std::vector<Link> links) = 0;
  virtual void span_ended(SpanId span, Nanos time) = 0;
  virtual void collective_pending(const Device* device, Nanos since) = 0;
  virtual void set_status(std::string_view feature, std::string_view status) = 0;
  // For the end of a run.
  virtual void end_ranges(Nanos time) = 0;
  virtual void end_round(Nanos reported_until, bool close_all) = 0;
  // After a round that closed all, this leaves it with no reference to a kernel's name.
  virtual void release_kernel_names() = 0;

  // Any thread.
  virtual void set_capturing(bool capturing) = 0;
};

}  // namespace otel_gpu
