// Fills the table of sites several times over.

#include "model/sites.h"

#include <doctest/doctest.h>

#include <string>

#include "pytorch/site_cache.h"

namespace otel_gpu {
namespace {

constexpr int kCapacity = 1 << 17;

SiteId intern(const std::string& operation) { return intern_site({.operation = operation}); }

std::string name_of(SiteId id) {
  const auto site = site_of(id);
  return site ? site->operation : "gone";
}

// Returns how many did not get their own name.
int add_new(int count, SiteId in_use) {
  static int added = 0;
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    const std::string name = std::to_string(++added);
    if (name_of(intern(name)) != name) ++wrong;
    if (i % 1000 == 0) keep_site(in_use);
  }
  return wrong;
}

TEST_CASE("sites: they make way for new ones and are never mistaken") {
  const SiteId first = intern("first");
  int wrong = add_new(kCapacity, 0);
  pytorch::SiteCache cache;
  const auto cached = [&] { return cache.get(1, [] { return intern("cached"); }); };
  const SiteId idle = cached();
  const SiteId busy = intern("busy");
  wrong += add_new(2 * kCapacity, busy);
  CHECK(wrong == 0);
  CHECK(name_of(first) == "first");
  CHECK(name_of(busy) == "busy");
  CHECK(name_of(idle) == "gone");
  CHECK(name_of(cached()) == "cached");
}

}  // namespace
}  // namespace otel_gpu
