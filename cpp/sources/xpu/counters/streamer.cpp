#include "sources/xpu/counters/streamer.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <utility>

#include "base/imports.h"
#include "counters/hardware.h"

namespace otel_gpu::xpu {
namespace {

using counters::Refusal;
using counters::Status;

constexpr std::size_t kReadBytes = 16 << 20;
constexpr std::uint32_t kReportsHeld = 32768;
constexpr const char* kPermission =
    "run with CAP_PERFMON, or set the sysctl dev.xe.observation_paranoid or "
    "dev.i915.perf_stream_paranoid to 0";

void check(ze::Result result) {
  if (result == ze::kSuccess || result == zet::kDroppedData) return;
  if (result == zet::kNoPermission)
    throw Refusal(Status::denied, "the driver refuses its counters", kPermission);
  if (result == zet::kInUse || result == zet::kNotAvailable) {
    throw Refusal(Status::busy, "another profiler has this GPU's counters", "stop it");
  }
  throw Refusal(Status::unavailable, "Level Zero answered with error " + std::to_string(result),
                std::string("stop any other profiler, and ") + kPermission);
}

double number(const zet::Value& value) {
  using enum zet::Value::Type;
  switch (value.type) {
    case uint32:
      return value.uint32;
    case uint64:
      return static_cast<double>(value.uint64);
    case float32:
      return value.float32;
    case float64:
      return value.float64;
  }
  return std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

Streamer::Streamer(const LevelZero& level_zero, ze::Handle driver, ze::Handle device)
    : device_(device) {
  void* loader = level_zero.handle;
  require_function(loader, "zetMetricGroupGet", get_groups_);
  require_function(loader, "zetMetricGet", get_metrics_);
  require_function(loader, "zetMetricGroupGetProperties", get_group_properties_);
  require_function(loader, "zetMetricGetProperties", get_metric_properties_);
  require_function(loader, "zetContextActivateMetricGroups", activate_);
  require_function(loader, "zetMetricStreamerOpen", open_);
  require_function(loader, "zetMetricStreamerClose", close_);
  require_function(loader, "zetMetricStreamerReadData", read_);
  require_function(loader, "zetMetricGroupCalculateMultipleMetricValuesExp", calculate_);
  require_function(loader, "zetMetricGroupGetGlobalTimestampsExp", get_timestamps_);

  for (ze::Handle group : list_all(std::bind_front(get_groups_, device))) describe(group);
  if (groups_.empty()) {
    throw Refusal(Status::unavailable, "Level Zero offers no metrics",
                  std::string("install Intel's metrics-discovery and "
                              "metrics-library, start it with ZET_ENABLE_METRICS=1, and ") +
                      kPermission);
  }
  const ze::ContextDescription any_context;
  check(level_zero.create_context(driver, &any_context, &context_));
}

void Streamer::describe(ze::Handle handle) {
  MetricGroup group;
  zet::GroupProperties properties{.next = &group.timer};
  check(get_group_properties_(handle, &properties));
  if ((properties.sampling & zet::kTimeBased) == 0) return;
  group.handle = handle;
  group.name = properties.name.data();
  for (ze::Handle metric : list_all(std::bind_front(get_metrics_, handle))) {
    check(get_metric_properties_(metric, &group.metrics.emplace_back()));
    group.places.emplace(group.metrics.back().name.data(), group.metrics.size() - 1);
  }
  if (!group.metrics.empty()) groups_.push_back(std::move(group));
}

void Streamer::open(const MetricGroup& group, Nanos period) {
  close();
  bytes_.resize(kReadBytes);
  ze::Handle handle = group.handle;
  check(activate_(context_, device_, 1, &handle));
  active_ = &group;
  zet::StreamerDescription description{.reports_per_notice = kReportsHeld,
                                       .period = static_cast<std::uint32_t>(period)};
  ze::Handle streamer = nullptr;
  check(open_(context_, device_, handle, &description, nullptr, &streamer));
  streamer_ = streamer;
}

bool Streamer::read(std::vector<Report>& reports) {
  std::size_t size = bytes_.size();
  const ze::Result result =
      read_(streamer_, std::numeric_limits<std::uint32_t>::max(), &size, bytes_.data());
  check(result);
  if (size == 0) return result == zet::kDroppedData;

  std::uint32_t sets = 0;
  std::uint32_t count = 0;
  const auto calculate = std::bind_front(calculate_, active_->handle, zet::kEachValue, size,
                                         bytes_.data(), &sets, &count);
  check(calculate(nullptr, nullptr));
  if (sets > 1) throw several_tiles();
  std::vector<zet::Value> values(count);
  std::uint32_t in_set = 0;
  const ze::Result calculated = calculate(&in_set, values.data());
  check(calculated);
  const std::size_t width = active_->metrics.size();
  for (std::size_t first = 0; first + width <= in_set; first += width) {
    std::ranges::transform(std::span(values).subspan(first, width),
                           std::back_inserter(reports.emplace_back()), number);
  }
  return result == zet::kDroppedData || calculated == zet::kDroppedData;
}

std::uint64_t Streamer::ticks() const {
  std::uint64_t global = 0;
  std::uint64_t ticks = 0;
  check(get_timestamps_(active_->handle, 1, &global, &ticks));
  return ticks;
}

void Streamer::close() noexcept {
  if (streamer_ != nullptr) close_(std::exchange(streamer_, nullptr));
  if (std::exchange(active_, nullptr) != nullptr) activate_(context_, device_, 0, nullptr);
}

}  // namespace otel_gpu::xpu
