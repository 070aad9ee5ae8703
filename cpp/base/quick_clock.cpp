#include "base/quick_clock.h"

#include <fstream>
#include <limits>
#include <string>

namespace otel_gpu {
namespace {

// Then it runs at one rate, and in step on every core.
bool kernel_trusts_cycle_counter() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  return source == "tsc";
}

}  // namespace

QuickClock::QuickClock() : counts_cycles_(kernel_trusts_cycle_counter()), anchor_(measure()) {}

void QuickClock::calibrate() {
  const Anchor latest = measure();
  if (latest.reading > anchor_.reading) {
    nanos_per_tick_ = static_cast<double>(latest.time - anchor_.time) /
                      static_cast<double>(latest.reading - anchor_.reading);
  }
  anchor_ = latest;
}

QuickClock::Anchor QuickClock::measure() const {
  Anchor best{};
  Nanos least = std::numeric_limits<Nanos>::max();
  for (int attempt = 0; attempt < 3; ++attempt) {  // One may be preempted.
    const Nanos before = now();
    const std::int64_t reading = read();
    const Nanos uncertainty = now() - before;
    if (uncertainty >= least) continue;
    least = uncertainty;
    best = {.reading = reading, .time = before + uncertainty / 2};
  }
  return best;
}

}  // namespace otel_gpu
