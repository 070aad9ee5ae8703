#include "capture/current_parent.h"

#include <atomic>

#include "capture/ranges.h"

namespace otel_gpu {
namespace {

std::atomic<ParentReader> parent_reader{nullptr};

}  // namespace

ParentReader set_parent_reader(ParentReader reader) noexcept {
  return parent_reader.exchange(reader);
}

Parent current_span(Purpose purpose) noexcept {
  const ParentReader reader = parent_reader.load(std::memory_order_acquire);
  return reader != nullptr ? reader(purpose) : Parent{};
}

Parent current_parent(Purpose purpose) noexcept {
  Parent parent = current_span(purpose);
  parent.range = ranges::innermost(parent);
  return parent;
}

}  // namespace otel_gpu
