#include "counters/spelling.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string_view>
#include <utility>

namespace otel_gpu::counters {
namespace {

constexpr std::size_t kSuggestions = 3;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::vector<std::string> nearest(const std::string& typed, std::vector<std::string> known) {
  const std::string stem = typed.substr(0, typed.find('.'));
  std::vector<std::pair<std::pair<bool, std::size_t>, std::string>> ranked;
  for (std::string& name : known) {
    const std::string lower = lower_case(name);
    // A fragment such as "tensor" is far from every name, but is part of the ones that are meant.
    const bool lacks_stem = lower.find(stem) == std::string::npos;
    const std::size_t distance = std::min(edit_distance(typed, lower), edit_distance(stem, lower));
    ranked.emplace_back(std::pair(lacks_stem && distance > 1, distance), std::move(name));
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kSuggestions));
  known.clear();
  for (auto& [rank, name] : ranked) known.push_back(std::move(name));
  return known;
}

}  // namespace otel_gpu::counters
