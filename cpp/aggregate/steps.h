#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>

#include "aggregate/busy_time.h"
#include "model/event.h"
#include "model/parent.h"

namespace otel_gpu {

// What a device did during a step, whoever launched it. An instant counts for the first that fits.
struct Split {
  Nanos start = 0;
  Nanos end = 0;
  Nanos compute = 0;
  Nanos communication = 0;
  Nanos copies = 0;

  [[nodiscard]] Nanos idle() const { return end - start - compute - communication - copies; }
};

struct Step {
  struct OnDevice {
    Split split;  // So far.
    Nanos first_start = 0;
    Nanos first_wait = 0;
    Nanos last_end = 0;
  };

  Parent parent;
  Nanos start = 0;
  Nanos end = 0;  // On the host. Zero while it is open.
  bool follows_a_gap = false;
  std::map<const Device*, OnDevice> devices{};
};

// Splits each step's time. A GPU runs behind the host, so there a step lasts from when the
// one before it has finished until it has itself: steps then neither overlap nor leave gaps.
class Steps {
 public:
  using Report = std::function<void(const Parent& step, const Device*, const Split&)>;

  std::shared_ptr<Step> open(const Parent& parent, std::int64_t number, Nanos start);
  // `step` is the one that launched it, if any.
  void add(const Event& event, Nanos launched, Step* step);
  // With `flushing`, a step that is over does not wait for later work that may run beside its own.
  void settle(Nanos reported_until, Nanos horizon, bool flushing, const Report& report);

 private:
  // Each includes the one before.
  struct Timeline {
    BusyTime computing;
    BusyTime communicating;
    BusyTime busy;
    Nanos steps_done = 0;
  };

  bool settle(Step& step, Nanos reported_until, bool flushing);

  std::list<std::shared_ptr<Step>> steps_;
  std::map<const Device*, Timeline> timelines_;
  std::int64_t last_number_ = -1;  // Until there is a step.
};

}  // namespace otel_gpu
