#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace otel_gpu::counters {

// The entries of a map whose values are largest by some measure.
template <class Map, class Measure = std::identity>
auto largest(const Map& map, std::size_t count, Measure measure = {}) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::sort(entries, std::greater(), [&](const auto* entry) {
    return std::pair(std::invoke(measure, entry->second), entry);  // Ties keep one order.
  });
  entries.resize(std::min(entries.size(), count));
  return entries;
}

}  // namespace otel_gpu::counters
