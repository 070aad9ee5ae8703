// Holds SerialMap to std::map under random use.

#include "base/serial_map.h"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <set>
#include <string>

namespace otel_gpu {
namespace {

template <std::ranges::view Values>
std::multiset<std::string> sorted(Values values) {
  return {values.begin(), values.end()};
}

// Keys count up in steps of `stride`, and each is used for about `window` turns.
bool agrees(std::uint64_t first, std::uint64_t stride, std::uint64_t window) {
  std::mt19937_64 random(stride + window);
  SerialMap<std::string> ours;
  std::map<std::uint64_t, std::string> model;
  for (std::uint64_t turn = 0; turn < 30'000; ++turn) {
    const std::uint64_t key = first + stride * (turn / 3 + random() % window);
    const auto expected = model.find(key);
    const std::string* found = ours.find(key);
    if ((found == nullptr) != (expected == model.end())) return false;
    if (found != nullptr && *found != expected->second) return false;

    if (random() % 3 == 0) {
      ours[key] = model[key] = std::to_string(turn);
    } else if (const auto taken = model.extract(key);
               ours.take(key) != (taken ? std::optional(taken.mapped()) : std::nullopt)) {
      return false;
    }
    if (turn % 5000 != 4999) continue;
    if (sorted(ours.values()) != sorted(model | std::views::values)) return false;
    const auto odd = [](const std::string& value) { return value.back() % 2 != 0; };
    if (ours.erase_if(odd) != std::erase_if(model, [&](auto& item) { return odd(item.second); }))
      return false;
    if (random() % 2 == 0) ours.shrink();
  }
  return ours.size() == model.size();
}

TEST_CASE("serial map: it behaves as a standard map") {
  for (const std::uint64_t first : {0UL, ~0UL - 1000}) {
    for (const std::uint64_t stride : {1UL, 7UL, 64UL, 1UL << 32U}) {
      for (const std::uint64_t window : {1UL, 10UL, 3000UL}) {
        INFO("from ", first, " in steps of ", stride, ", ", window, " at a time");
        CHECK(agrees(first, stride, window));
      }
    }
  }
}

}  // namespace
}  // namespace otel_gpu
