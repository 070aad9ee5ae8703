#include "model/sites.h"

#include <atomic>
#include <utility>

#include "base/numbered.h"
#include "base/text.h"

namespace otel_gpu {
namespace {

using Sites = Numbered<Site, 1 << 17, 1 << 16>;
constexpr std::size_t kMaxPartBytes = 256;

std::atomic<bool> in_use{false};  // Spares other programs' launches the thread-local.
thread_local SiteId current = 0;

std::string describe(const Site& site) {
  std::string text = site.operation;
  if (!site.operation.ends_with(site.node)) text += " of " + site.node;
  if (!site.module.empty()) text += " in " + site.module;
  if (!site.file.empty())
    text += " at " + site.file.substr(site.file.rfind('/') + 1) + ":" + std::to_string(site.line);
  return text;
}

}  // namespace

SiteId intern_site(Site site) {
  in_use = true;
  return Sites::intern(
      {site.operation, site.node, site.module, site.file, site.function, std::to_string(site.line)},
      [&] {
        site.description = exportable(describe(site), kMaxPartBytes);
        for (std::string* part :
             {&site.operation, &site.node, &site.module, &site.file, &site.function})
          *part = exportable(*part, kMaxPartBytes);
        return std::move(site);
      });
}

bool keep_site(SiteId site) noexcept { return Sites::keep(site); }

std::shared_ptr<const Site> site_of(SiteId site) { return Sites::find(site); }

SiteId exchange_site(SiteId site) noexcept { return std::exchange(current, site); }

SiteId current_site() noexcept { return in_use.load(std::memory_order_relaxed) ? current : 0; }

}  // namespace otel_gpu
