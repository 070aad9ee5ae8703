#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "aggregate/series_table.h"
#include "model/schema.h"

namespace otel_gpu {

// Who reads the totals.
struct MetricsReader {
  std::uint64_t id = 0;
  // Another reading will follow, and a backend may only count what a series gains between two.
  bool counts_increases = false;
};

// A tally for each name, as a capped number of time series. The rest count as "other".
//
// Each reader has series of its own, since it must see a series' last total before that is left
// out, and readers come at different rates or not at all.
class NamedTallies {
 public:
  using Totals = std::vector<NamedTotal>;

  void add(const SeriesName& name, const Tally& tally);
  // A series that first appears in this reader's next totals starts at `wall_time`.
  Totals totals(const MetricsReader& reader, Nanos wall_time);

 private:
  class ForReader {
   public:
    void add(const SeriesName& name, const Tally& tally);
    Totals totals(bool counts_increases, Nanos wall_time);

   private:
    void add_to_other(const SeriesName& name, const Tally& tally);
    void add_to_rest(const SeriesTable::Unnamed& unnamed);

    SeriesTable named_{{.any = kUnconditionalSeries, .hot = 512}};
    SeriesTable others_{{.any = 64, .hot = 128}};  // By their qualifier.
    Tally rest_;
    SeriesTable::Period period_;
  };

  ForReader never_read_;  // A new reader starts from this.
  std::map<std::uint64_t, ForReader> readers_;
};

}  // namespace otel_gpu
