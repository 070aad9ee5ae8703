#include "aggregate/named_tallies.h"

#include <ranges>

#include "model/event.h"

namespace otel_gpu {

void NamedTallies::add(const SeriesName& name, const Tally& tally) {
  never_read_.add(name, tally);
  for (ForReader& reader : readers_ | std::views::values) reader.add(name, tally);
}

NamedTallies::Totals NamedTallies::totals(const MetricsReader& reader, Nanos wall_time) {
  ForReader& own = readers_.try_emplace(reader.id, never_read_).first->second;
  return own.totals(reader.counts_increases, wall_time);
}

void NamedTallies::ForReader::add(const SeriesName& name, const Tally& tally) {
  period_.time += tally.time;
  if (name.first == kOther) return add_to_other(name, tally);
  for (const auto& [cold, its_tally] : named_.add(name, tally)) add_to_other(cold, its_tally);
}

// What is counted as "other" stays there, so that every counter only grows.
//
// Prometheus's increase() misses a series' first value. A process can replace series for ever, so
// for such a reader a replacement starts with no increase, and the tally of its first period goes
// to a series that is there already.
NamedTallies::Totals NamedTallies::ForReader::totals(bool counts_increases, Nanos wall_time) {
  using enum SeriesTable::Introduce;
  period_.introduce = counts_increases ? replacements : none;
  for (const auto& [name, tally] : named_.end_period(period_)) add_to_other(name, tally);
  if (counts_increases && named_.full()) period_.introduce = all;
  add_to_rest(others_.end_period(period_));
  period_ = {.start = wall_time};

  Totals totals;
  named_.report(totals);
  others_.report(totals);
  if (rest_.amount != 0 || !named_.takes_any())
    totals.push_back({.name = SeriesName(kOther, kOther), .tally = rest_});
  return totals;
}

void NamedTallies::ForReader::add_to_other(const SeriesName& name, const Tally& tally) {
  if (name.second == kOther) {
    rest_ += tally;
  } else {
    add_to_rest(others_.add(SeriesName(kOther, name.second), tally));
  }
}

void NamedTallies::ForReader::add_to_rest(const SeriesTable::Unnamed& unnamed) {
  for (const Tally& tally : unnamed | std::views::values) rest_ += tally;
}

}  // namespace otel_gpu
