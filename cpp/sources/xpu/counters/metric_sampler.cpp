#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "counters/formulas.h"
#include "sources/xpu/counters/samplers.h"

namespace otel_gpu::xpu {
namespace {

using namespace counters;

constexpr Nanos kInterval = 200 * kMicrosecond;
constexpr const char* kLength = "GpuTime";
constexpr const char* kEnd = "QueryBeginTime";  // In a stream, this is when the report was taken.

// Each under the names of Xe, and then of the GPUs before it.
Formulas make_formulas() {
  Formulas formulas;
  const auto share = [&](const char* name, const char* percent) {
    formulas.define(name, {{{percent, kPercent}}});
  };
  formulas.define(kSmActivity, {{{"XVE_ACTIVE", kPercent}, {"XVE_STALL", kPercent}}});
  formulas.define(kSmActivity, {{{"EuActive", kPercent}, {"EuStall", kPercent}}});
  share(kOccupancy, "XVE_THREADS_OCCUPANCY_ALL");
  share(kOccupancy, "EuThreadOccupancy");
  share(kTensorActivity, "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION");
  share(kTensorActivity, "XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION");
  share(kIssueActivity, "XVE_ACTIVE");
  share(kIssueActivity, "EuActive");
  formulas.define(kDramBandwidth, {{{"GPU_MEMORY_BYTE_READ"}, {"GPU_MEMORY_BYTE_WRITE"}}});
  formulas.define(kDramBandwidth, {{{"GtiReadThroughput"}, {"GtiWriteThroughput"}}});
  formulas.define_hit_rate("L3_HIT", "L3_MISS");  // Intel's name for the same level.
  return formulas;
}

// Whether it counts within a report, and so becomes a rate. Levels and rates have the same types.
bool is_count(const zet::MetricProperties& metric) {
  constexpr auto kLevels =
      std::to_array<std::string_view>({"percent", "%", "MHz", "number", "GBpS"});
  return metric.type <= zet::MetricType::throughput &&
         std::ranges::count(kLevels, metric.unit.data()) == 0;
}

class MetricSampler final : public CounterSampler {
 public:
  explicit MetricSampler(Streamer streamer) : streamer_(std::move(streamer)) {}

  std::vector<Offer> offers() override {
    std::vector<Offer> offers;
    std::set<std::string> seen{kLength, kEnd};
    for (const MetricGroup& group : streamer_.groups()) {
      for (const zet::MetricProperties& metric : group.metrics) {
        if (group.name == kStallGroup || !seen.insert(metric.name.data()).second) continue;
        offers.push_back({metric.name.data(),
                          std::string(metric.unit.data()) + (is_count(metric) ? "/s" : ""),
                          metric.description.data()});
      }
    }
    return offers;
  }

  std::vector<Counter> defaults() override { return formulas_.defaults(); }

  std::optional<Counter> define(const Offer& offer, const std::string& suffix) override {
    const std::string ending = offer.unit.ends_with("/s") ? kPerSecond : "";
    if (!suffix.empty() && suffix != ending) return std::nullopt;
    return Counter{offer.name + ending, offer.name};
  }

  bool fit_one_pass(const Sources& sources) override { return group_with(sources) != nullptr; }

  void start(const Sources& sources) override {
    sources_ = sources;
    group_ = group_with(sources);
    streamer_.open(*group_, kInterval);
  }

  void stop() override {}  // A closed stream cannot be read.
  void release() noexcept override { streamer_.close(); }

  std::uint64_t read(std::vector<Sample>& samples) override {
    std::vector<Streamer::Report> reports;
    const bool dropped = streamer_.read(reports);
    // A report may hold only the low 32 bits of the clock.
    const double tick = kSecond / static_cast<double>(group_->timer.ticks_per_second);
    const std::uint64_t wrap = 1ULL << std::min<std::uint64_t>(group_->timer.bits, 32);
    const auto [time, ticks] = read_both_clocks();
    const double device_time = static_cast<double>(ticks % wrap) * tick;

    for (const Streamer::Report& report : reports) {
      const double length = report[group_->places.at(kLength)];
      const auto value = [&](const std::string& name) {
        const std::size_t place = group_->places.at(name);
        return is_count(group_->metrics[place]) ? report[place] / length * kSecond : report[place];
      };
      const Nanos end =
          time - std::llround(std::remainder(device_time - report[group_->places.at(kEnd)],
                                             static_cast<double>(wrap) * tick));
      samples.push_back({end - std::llround(length), end, formulas_.evaluate(sources_, value)});
    }
    return dropped ? 1 : 0;
  }

 private:
  // The sharpest of a few readings, since one may be preempted.
  [[nodiscard]] std::pair<Nanos, std::uint64_t> read_both_clocks() const {
    std::pair<Nanos, std::uint64_t> best;
    Nanos shortest = std::numeric_limits<Nanos>::max();
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Nanos before = now();
      const std::uint64_t ticks = streamer_.ticks();
      const Nanos call = now() - before;
      if (call < shortest) best = {before + call / 2, ticks};
      shortest = std::min(shortest, call);
    }
    return best;
  }

  [[nodiscard]] const MetricGroup* group_with(const Sources& sources) const {
    std::set<std::string> inputs = formulas_.inputs(sources);
    inputs.insert({kLength, kEnd});
    for (const MetricGroup& group : streamer_.groups()) {
      const auto has = [&](const std::string& name) { return group.places.contains(name); };
      if (group.timer.ticks_per_second != 0 && std::ranges::all_of(inputs, has)) return &group;
    }
    return nullptr;
  }

  Streamer streamer_;
  const Formulas formulas_ = make_formulas();
  Sources sources_;
  const MetricGroup* group_ = nullptr;
};

}  // namespace

std::unique_ptr<CounterSampler> make_metric_sampler(Streamer streamer) {
  return std::make_unique<MetricSampler>(std::move(streamer));
}

}  // namespace otel_gpu::xpu
