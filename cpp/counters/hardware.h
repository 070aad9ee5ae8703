#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/problems.h"
#include "model/schema.h"

// What a vendor implements to offer counters and stalls. Each sampler is used by one thread of
// ours.
namespace otel_gpu::counters {

struct Offer {
  std::string name;
  std::string unit;
  std::string description;
};

inline constexpr double kPercent = 0.01;
inline constexpr const char* kPerSecond = ".per_second";

// Always a share or a rate, so that its mean over any time has the same unit.
struct Counter {
  std::string name;    // As it is exported.
  std::string source;  // As the sampler knows it.
  double scale = 1;
  std::string weight{};  // For a share of events rather than of time: the source of their rate.
};

using Sources = std::vector<std::string>;

struct Sample {
  Nanos start = 0;
  Nanos end = 0;
  std::vector<double> values;  // One for each source.
};

enum class Status : std::uint8_t { on, busy, denied, unavailable };
inline constexpr auto kStatuses = std::array{feature_status::kOn, feature_status::kBusy,
                                             feature_status::kDenied, feature_status::kUnavailable};

// Says what is wrong and what to do. Only a busy device is tried again.
struct Refusal : SetupError {
  Refusal(Status status, const SetupError& error) : SetupError(error), status(status) {}
  Refusal(Status status, const std::string& cause, const std::string& fix = "")
      : SetupError(cause, fix), status(status) {}
  Status status;
};

class Sampler {
 public:
  virtual ~Sampler() = default;
  // Ends a turn. What it sampled can still be read.
  virtual void stop() = 0;
  // Leaves the hardware to others, from any state, until the next start.
  virtual void release() noexcept = 0;
};

class CounterSampler : public Sampler {
 public:
  virtual std::vector<Offer> offers() = 0;
  // Of several with one name, the first that the device can sample is used.
  virtual std::vector<Counter> defaults() = 0;
  // `suffix` is what followed the offer's name, from the dot on.
  virtual std::optional<Counter> define(const Offer& offer, const std::string& suffix) = 0;
  virtual bool fit_one_pass(const Sources& sources) = 0;

  virtual void start(const Sources& sources) = 0;
  // As start(), with samples that are too many to decode all the time. False if there are none
  // such.
  virtual bool start_burst(const Sources& /*sources*/) { return false; }
  // Appends what is new, in order and on our clock. Returns how many samples were lost.
  virtual std::uint64_t read(std::vector<Sample>& samples) = 0;
  [[nodiscard]] virtual Nanos read_period() const { return 100 * kMillisecond; }
};

struct StallSamples {
  std::string kernel;  // Its symbol.
  std::string reason;  // The vendor's own.
  std::uint64_t count = 0;
  std::string file{};
  std::uint32_t line = 0;  // Zero where the binary has no lines.
};

// Moves them over unless there are `limit` already. Returns how many samples are lost by that.
inline std::uint64_t append_up_to(std::size_t limit, std::vector<StallSamples>& from,
                                  std::vector<StallSamples>& to) {
  std::uint64_t lost = 0;
  for (StallSamples& samples : from) {
    if (to.size() < limit) {
      to.push_back(std::move(samples));
    } else {
      lost += samples.count;
    }
  }
  return lost;
}

class StallSampler : public Sampler {
 public:
  // Without them it runs by itself, and stop() only makes all that it has so far readable.
  [[nodiscard]] virtual bool has_windows() const { return true; }
  virtual void start() = 0;
  // Appends what is new. Returns how many samples were lost.
  virtual std::uint64_t read(std::vector<StallSamples>& samples) = 0;
};

// One device's. Nothing is asked of the driver until a sampler is made.
class Hardware {
 public:
  virtual ~Hardware() = default;
  virtual std::unique_ptr<CounterSampler> counters() = 0;
  virtual std::unique_ptr<StallSampler> stalls() = 0;
};

}  // namespace otel_gpu::counters
