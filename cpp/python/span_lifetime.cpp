#include "python/span_lifetime.h"

#include <new>
#include <utility>

namespace otel_gpu::python {
namespace {

Lifetime::Slot* free_slots = nullptr;  // Guarded by the GIL.

}  // namespace

Lifetime Lifetime::start() noexcept {
  Slot* slot = free_slots != nullptr ? std::exchange(free_slots, free_slots->next_free)
                                     : new (std::nothrow) Slot;
  if (slot == nullptr) return {};
  slot->serial.store(next_serial, std::memory_order_relaxed);
  return {.slot = slot, .serial = next_serial++};
}

void Lifetime::end() const noexcept {
  if (!can_end() || slot->serial.load(std::memory_order_relaxed) != serial) return;
  slot->serial.store(0, std::memory_order_relaxed);
  slot->next_free = std::exchange(free_slots, slot);
}

}  // namespace otel_gpu::python
