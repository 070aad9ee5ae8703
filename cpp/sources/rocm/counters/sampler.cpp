#include "sources/rocm/counters/sampler.h"

#include <algorithm>
#include <limits>
#include <map>
#include <span>

#include "base/problems.h"
#include "counters/formulas.h"

namespace otel_gpu::rocm {
namespace {

using counters::Counter;
using counters::Offer;
using counters::Sample;
using counters::Sources;

constexpr Nanos kPeriod = 5 * kMillisecond;
constexpr std::size_t kMaxRecords = 1 << 14;
// When the device was read is known only to within the call, so that must be short of the sample.
constexpr int kSampleOverCall = 10;
constexpr const char* kCycles = "GRBM_COUNT";  // Each die has one, and all count the same.

// As AMD derives its own, but over all cycles rather than the active ones.
counters::Formulas make_formulas() {
  using namespace counters;
  Formulas formulas;
  const std::vector<Formulas::Sum> unit_cycles{{{kCycles}}, {{"CU_NUM"}}};
  const std::string matrix = "SQ_VALU_MFMA_BUSY_CYCLES";
  formulas.define(kSmActivity, {{{"SQ_BUSY_CU_CYCLES"}}, unit_cycles});
  // In fours of cycles, of 32 waves. That holds on the GPUs that have the matrix counter.
  formulas.define(kOccupancy, {{{"SQ_WAVE_CYCLES", 4.0 / 32}, {matrix, 0}}, unit_cycles});
  formulas.define(kTensorActivity, {{{matrix}}, {{{kCycles}}, {{"SIMD_NUM"}}}});
  formulas.define(kIssueActivity, {{{"SQ_ACTIVE_INST_VALU"}}, unit_cycles});
  formulas.define(kDramBandwidth, {{{"FETCH_SIZE", 1024}, {"WRITE_SIZE", 1024}}});
  // From MI300 on those two take five of the four slots. This counts a 32-byte read as 64.
  formulas.define(kDramBandwidth,
                  {{{"TCC_EA0_RDREQ_sum", 64}, {"TCC_BUBBLE_sum", 64}, {"WRITE_SIZE", 1024}}});
  formulas.define_hit_rate("TCC_HIT_sum", "TCC_MISS_sum");
  formulas.define_hit_rate("GL2C_HIT_sum", "GL2C_MISS_sum");
  return formulas;
}

// The other derived counters are ratios since the start, which have no meaningful difference.
bool is_additive(const CounterInfo& info) {
  const std::string_view name = info.name;
  if (info.is_derived == 0) return info.is_constant == 0;
  return name.ends_with("_sum") || name == "FETCH_SIZE" || name == "WRITE_SIZE";
}

class DeviceCounting final : public counters::CounterSampler {
 public:
  explicit DeviceCounting(CountingService& service) : service_(service) {
    std::vector<Handle> ids;
    const auto take = [](Handle, Handle* counters, std::size_t count, void* kept) {
      static_cast<std::vector<Handle>*>(kept)->assign(counters, counters + count);
      return kSuccess;
    };
    service_.check(service_.iterate_agent_supported_counters(service_.agent, take, &ids));
    for (const Handle id : ids) {
      CounterInfo info{};
      service_.check(service_.query_counter_info(id, kCounterInfoVersion, &info));
      info.id = id;
      counters_.emplace(info.name, info);
    }
  }

  std::vector<Offer> offers() override {
    std::vector<Offer> offers;
    for (const auto& [name, info] : counters_) {
      if (is_additive(info))
        offers.push_back({name, "1/s", info.description != nullptr ? info.description : ""});
    }
    return offers;
  }

  std::vector<Counter> defaults() override { return formulas_.defaults(); }

  std::optional<Counter> define(const Offer& offer, const std::string& suffix) override {
    if (!suffix.empty() && suffix != counters::kPerSecond) return std::nullopt;
    return Counter{offer.name + counters::kPerSecond, offer.name};
  }

  bool fit_one_pass(const Sources& sources) override { return config_for(sources) != 0; }

  void start(const Sources& sources) override {
    if (service_.context == 0)
      throw SetupError("ROCm started first", "call instrument() before importing a framework");
    sources_ = sources;
    last_ = {};
    service_.config = config_for(sources);
    service_.check(service_.sdk.start_context(service_.context));
    started_ = true;
  }

  void stop() override { release(); }

  void release() noexcept override {
    if (std::exchange(started_, false)) service_.sdk.stop_context(service_.context);
  }

  std::uint64_t read(std::vector<Sample>& samples) override {
    if (!started_) return 0;
    std::size_t count = records_.size();
    const Nanos before = now();
    service_.check(
        service_.sample_device_counting_service(service_.context, 0, 0, records_.data(), &count));
    const Nanos call = now() - before;
    if (last_.time != 0 && before - last_.time < kSampleOverCall * std::max(call, last_.call))
      return 0;

    Totals totals{
        .time = before + call / 2, .call = call, .values = add_up({records_.data(), count})};
    const auto rate = [&](const std::string& name) {
      const CounterInfo& info = counters_.at(name);
      if (!is_additive(info)) return totals.values[info.id];  // A constant.
      const double more = totals.values[info.id] - last_.values[info.id];
      return more < 0 ? std::numeric_limits<double>::quiet_NaN()
                      : more / to_seconds(totals.time - last_.time);
    };
    if (last_.time != 0)
      samples.push_back({last_.time, totals.time, formulas_.evaluate(sources_, rate)});
    last_ = std::move(totals);
    return 0;
  }

  [[nodiscard]] Nanos read_period() const override { return kPeriod; }

 private:
  struct Totals {
    Nanos time = 0;
    Nanos call = 0;
    std::map<Handle, double> values;
  };

  [[nodiscard]] std::map<Handle, double> add_up(std::span<const CounterRecord> records) const {
    const auto cycles = counters_.find(kCycles);
    std::map<Handle, double> values;
    for (const CounterRecord& record : records) {
      Handle id = 0;
      service_.query_record_counter_id(record.instance, &id);
      const bool is_cycles = cycles != counters_.end() && id == cycles->second.id;
      values[id] = is_cycles ? std::max(values[id], record.value) : values[id] + record.value;
    }
    return values;
  }

  // Zero if they do not fit.
  Handle config_for(const Sources& sources) {
    const auto [config, is_new] = configs_.try_emplace(sources, 0);
    if (!is_new) return config->second;
    std::vector<Handle> ids;
    for (const std::string& name : formulas_.inputs(sources)) {
      const auto found = counters_.find(name);
      if (found == counters_.end()) return 0;
      ids.push_back(found->second.id);
    }
    Handle made = 0;
    if (service_.create_counter_config(service_.agent, ids.data(), ids.size(), &made) == kSuccess)
      config->second = made;
    return config->second;
  }

  CountingService& service_;
  const counters::Formulas formulas_ = make_formulas();
  std::map<std::string, CounterInfo> counters_;
  std::map<Sources, Handle> configs_;
  Sources sources_;
  bool started_ = false;
  std::vector<CounterRecord> records_{kMaxRecords};
  Totals last_;
};

}  // namespace

std::unique_ptr<counters::CounterSampler> make_sampler(CountingService& service) {
  return std::make_unique<DeviceCounting>(service);
}

}  // namespace otel_gpu::rocm
