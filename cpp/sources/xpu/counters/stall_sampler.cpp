#include <algorithm>
#include <utility>

#include "sources/xpu/counters/kernel_addresses.h"
#include "sources/xpu/counters/samplers.h"

namespace otel_gpu::xpu {
namespace {

using namespace counters;

constexpr Nanos kInterval = 100 * kMicrosecond;
constexpr const char* kPointer = "IP";
constexpr std::uint64_t kBytesPerPointerStep = 8;

// A report is for one instruction: its pointer, and a count for each reason.
class EuStallSampler final : public StallSampler {
 public:
  explicit EuStallSampler(Streamer streamer) : streamer_(std::move(streamer)) {
    const auto group = std::ranges::find(streamer_.groups(), kStallGroup, &MetricGroup::name);
    if (group == streamer_.groups().end() || !group->places.contains(kPointer))
      throw Refusal(Status::unavailable, "this GPU has no EU stall sampling", "Max and Xe2 do");
    group_ = &*group;
  }

  void start() override { streamer_.open(*group_, kInterval); }
  void stop() override {}  // A closed stream cannot be read.
  void release() noexcept override { streamer_.close(); }

  std::uint64_t read(std::vector<StallSamples>& samples) override {
    std::vector<Streamer::Report> reports;
    std::uint64_t lost = streamer_.read(reports) ? 1 : 0;
    streamer_.close();
    for (const Streamer::Report& report : reports) {
      const auto pointer = static_cast<std::uint64_t>(report[group_->places.at(kPointer)]);
      const std::string kernel =
          kernel_at(static_cast<std::uint32_t>(pointer * kBytesPerPointerStep));
      for (const auto& [reason, place] : group_->places) {
        if (reason == kPointer || !(report[place] > 0)) continue;
        const auto count = static_cast<std::uint64_t>(report[place]);
        if (kernel.empty()) {
          lost += count;
        } else {
          samples.push_back({.kernel = kernel, .reason = reason, .count = count});
        }
      }
    }
    return lost;
  }

 private:
  Streamer streamer_;
  const MetricGroup* group_ = nullptr;
};

}  // namespace

std::unique_ptr<StallSampler> make_stall_sampler(Streamer streamer) {
  return std::make_unique<EuStallSampler>(std::move(streamer));
}

}  // namespace otel_gpu::xpu
