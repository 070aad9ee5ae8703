#include "aggregate/series_table.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <tuple>

#include "model/schema.h"

namespace otel_gpu {
namespace {

constexpr Nanos kHotIsOneIn = 100;
constexpr Nanos kDominantIsOneIn = 10;
constexpr double kRecentTimeKept = 0.9;
constexpr std::size_t kMaxWaiting = 4096;
constexpr std::size_t kMaxOnceHot = 512;
constexpr std::uint32_t kReportedPeriods = 3;

bool is_hot(Nanos time, const SeriesTable::Period& period) {
  return time > period.time / kHotIsOneIn;
}

}  // namespace

SeriesTable::Unnamed SeriesTable::add(const SeriesName& name, const Tally& tally) {
  if (const auto found = series_.find(name); found != series_.end() && !found->second.retired_for) {
    found->second.tally += tally;
    found->second.period_time += tally.time;
    return {};
  }
  waiting_[name] += tally;
  if (waiting_.size() < kMaxWaiting) return {};
  // The reader may never come, and the colder half could not be hot as things stand.
  Unnamed names = take_waiting();
  const auto colder = names.begin() + kMaxWaiting / 2;
  waiting_.insert(std::move_iterator(names.begin()), std::move_iterator(colder));
  names.erase(names.begin(), colder);
  return names;
}

SeriesTable::Unnamed SeriesTable::end_period(const Period& period) {
  Unnamed unnamed;
  for (auto& [name, tally] : take_waiting()) {
    const bool replacing = full();
    const bool has_room =
        takes_any() || (is_hot(tally.time, period) &&
                        (!replacing || deserves_replacing(name, tally.time, period)));
    if (has_room) {
      if (replacing) retire_coldest(period);
      Series& series = series_.try_emplace(name, Series{.start = period.start}).first->second;
      series.retired_for.reset();
      series.period_time = tally.time;
      ++growing_;
      if (period.introduce < (replacing ? Introduce::replacements : Introduce::all)) {
        series.tally += tally;
        continue;
      }
    }
    unnamed.emplace_back(std::move(name), tally);
  }

  for (Series& series : series_ | std::views::values) {
    series.recent_time = kRecentTimeKept * series.recent_time +
                         static_cast<double>(std::exchange(series.period_time, 0));
    if (series.retired_for) ++*series.retired_for;
  }
  std::erase_if(series_,
                [](const auto& item) { return item.second.retired_for > kRememberedReadings; });
  return unnamed;
}

void SeriesTable::report(std::vector<NamedTotal>& totals) const {
  for (const auto& [name, series] : series_) {
    if (series.retired_for.value_or(0) <= kReportedPeriods)
      totals.push_back({.name = name, .tally = series.tally, .start = series.start});
  }
}

// The longest first.
SeriesTable::Unnamed SeriesTable::take_waiting() {
  Unnamed names(waiting_.begin(), waiting_.end());
  waiting_.clear();
  std::ranges::sort(names, std::greater(), [](const auto& item) { return item.second.time; });
  return names;
}

// In a quiet server every name with an id in it is hot, once. They must not all make new series.
bool SeriesTable::deserves_replacing(const SeriesName& name, Nanos time, const Period& period) {
  if (time > period.time / kDominantIsOneIn || std::erase(once_hot_, name) != 0) return true;
  if (once_hot_.size() == kMaxOnceHot) once_hot_.pop_front();
  once_hot_.push_back(name);
  return false;
}

void SeriesTable::retire_coldest(const Period& period) {
  const auto coldest = std::ranges::min_element(series_, {}, [&](const auto& item) {
    const Series& series = item.second;
    return std::tuple(series.retired_for.has_value(), is_hot(series.period_time, period),
                      series.recent_time + static_cast<double>(series.period_time));
  });
  coldest->second.retired_for = 0;
  --growing_;
}

}  // namespace otel_gpu
