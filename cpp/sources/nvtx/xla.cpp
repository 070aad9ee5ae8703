#include "sources/nvtx/xla.h"

#include <array>
#include <string>

#include "model/sites.h"

namespace otel_gpu::nvtx::xla {
namespace {

constinit thread_local struct {
  std::array<SiteId, 16> outer{};
  std::size_t depth = 0;
} stack;

std::string field(std::string_view name, const std::string& key) {
  for (const char before : {'#', ','}) {
    const std::size_t found = name.find(before + key + '=');
    if (found == std::string_view::npos) continue;
    name.remove_prefix(found + key.size() + 2);
    return std::string(name.substr(0, name.find_first_of(",#")));
  }
  return {};
}

}  // namespace

SiteId site_in(std::string_view name) {
  Site site;
  if (name.starts_with("Thunk:")) {
    site = {.operation = field(name, "hlo_op"), .module = field(name, "name")};
  } else if (name.starts_with("XlaModule:")) {
    site = {.operation = field(name, "hlo_module"), .module = field(name, "prefix")};
  }
  return site.operation.empty() ? 0 : intern_site(std::move(site));
}

void enter(SiteId site) noexcept {
  if (stack.depth < stack.outer.size())
    stack.outer[stack.depth] = site != 0 ? exchange_site(site) : current_site();
  ++stack.depth;
}

void leave() noexcept {
  if (stack.depth == 0) return;
  --stack.depth;
  if (stack.depth < stack.outer.size()) exchange_site(stack.outer[stack.depth]);
}

}  // namespace otel_gpu::nvtx::xla
