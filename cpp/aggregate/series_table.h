#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace otel_gpu {

struct Tally {
  std::uint64_t amount = 0;  // Launches or bytes.
  Nanos time = 0;

  Tally& operator+=(const Tally& other) {
    amount += other.amount;
    time += other.time;
    return *this;
  }
};

// A name, and its qualifier: a kernel's category, or a span's root.
using SeriesName = std::pair<std::string, std::string>;

struct NamedTotal {
  SeriesName name;
  Tally tally;
  Nanos start = 0;  // Wall time. Zero for the start of the run.
};

// Decides which names have a time series, for one reader of the metrics. Names are given out as
// the totals are read, the longest-running first, so that start-up kernels cannot take them all.
//
// Once the table is full, a hot name replaces the coldest series. That one stops growing, is
// reported a few more times in case an export is lost, and is then left out. If it comes back
// soon it goes on from its total. Otherwise it is a new series, with a later start.
class SeriesTable {
 public:
  struct Caps {
    std::size_t any = 0;
    std::size_t hot = 0;  // Above 100, which is how many names can be hot at once.
  };
  // Which new series leave this period's tally to the caller, and first appear with no increase.
  enum class Introduce : std::uint8_t { none, replacements, all };
  // From one reading to the next.
  struct Period {
    Nanos start = 0;
    Nanos time = 0;  // Of every operation in it.
    Introduce introduce = Introduce::none;
  };
  // What no series has counted.
  using Unnamed = std::vector<std::pair<SeriesName, Tally>>;

  explicit SeriesTable(Caps caps) : caps_(caps) {}

  [[nodiscard]] Unnamed add(const SeriesName& name, const Tally& tally);
  [[nodiscard]] Unnamed end_period(const Period& period);
  void report(std::vector<NamedTotal>& totals) const;

  [[nodiscard]] bool takes_any() const { return growing_ < caps_.any; }
  [[nodiscard]] bool full() const { return growing_ == caps_.hot; }

 private:
  struct Series {
    Tally tally{};
    Nanos start = 0;
    Nanos period_time = 0;
    double recent_time = 0;                      // With earlier periods counting for less.
    std::optional<std::uint32_t> retired_for{};  // In periods.
  };

  Unnamed take_waiting();
  bool deserves_replacing(const SeriesName& name, Nanos time, const Period& period);
  void retire_coldest(const Period& period);

  Caps caps_;
  std::map<SeriesName, Series> series_;
  std::size_t growing_ = 0;
  std::map<SeriesName, Tally> waiting_;  // This period's names that have no growing series.
  std::deque<SeriesName> once_hot_;
};

}  // namespace otel_gpu
