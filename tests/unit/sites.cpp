// Fills the table of sites several times over.

#include "model/sites.h"

#include <cstdio>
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

void run() {
  const SiteId first = intern("first");
  int wrong = add_new(kCapacity, 0);
  pytorch::SiteCache cache;
  const auto cached = [&] { return cache.get(1, [] { return intern("cached"); }); };
  const SiteId idle = cached();
  const SiteId busy = intern("busy");
  wrong += add_new(2 * kCapacity, busy);
  std::printf("%d", wrong);
  for (const SiteId id : {first, busy, idle, cached()}) std::printf(" %s", name_of(id).c_str());
}

}  // namespace
}  // namespace otel_gpu

int main() { otel_gpu::run(); }  // NOLINT(bugprone-exception-escape)
