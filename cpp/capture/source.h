#pragma once

#include <string_view>

#include "capture/current_parent.h"
#include "model/allocations.h"
#include "model/event.h"
#include "model/names.h"
#include "model/parent.h"

namespace otel_gpu {

// Where a source puts what it has decoded.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual Names& names() = 0;
  virtual Allocations& allocations() = 0;
  // A collective or a module load on host() is booked on the process's device, if it has just one.
  // A host API call is always on host().
  virtual void add(const Event& event, const Launch& launch) = 0;
  // In each poll, for as long as a collective has had its turn and is not finished.
  virtual void collective_pending(const Device* device, Nanos since) = 0;
  // So that "unavailable" is not read as zero. Both texts must be static.
  virtual void set_status(std::string_view feature, std::string_view status) = 0;
};

// Turns one vendor's records into Events. A source is never destroyed, since its vendor may call it
// until the process is gone.
class Source {
 public:
  virtual ~Source() = default;

  // Starts or stops noting launches. Any thread.
  virtual void set_capturing(bool capturing) = 0;

  // Reports what has finished, and returns a time before which every launch has been reported.
  // Tracer thread only.
  virtual Nanos poll(EventSink& sink) = 0;

  // Reports what it still can, and counts the rest as lost. Tracer thread only.
  virtual void abandon(EventSink& sink) = 0;
};

}  // namespace otel_gpu
