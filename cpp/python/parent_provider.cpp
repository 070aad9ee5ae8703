#include "python/parent_provider.h"

#include <atomic>

namespace otel_gpu::python {
namespace {

std::atomic<const ParentProvider*> first{nullptr};

}  // namespace

void add_parent_provider(ParentProvider& provider) noexcept {
  provider.next = first;
  first = &provider;
}

std::optional<Parent> provided_parent(Purpose purpose) noexcept {
  for (const ParentProvider* each = first; each != nullptr; each = each->next) {
    if (std::optional<Parent> parent = each->parent(purpose)) return parent;
  }
  return std::nullopt;
}

}  // namespace otel_gpu::python
