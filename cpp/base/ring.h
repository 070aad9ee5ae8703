#pragma once

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <thread>
#include <type_traits>

#include "base/finally.h"
#include "base/wakeup.h"

namespace otel_gpu {

// A bounded queue from any number of launching threads to the tracer thread. Pushing takes no lock
// and allocates nothing, and touches no new page: in a virtual machine a fault costs more than a
// launch.
template <class Item, std::size_t Capacity>
class Ring {
  static_assert(std::has_single_bit(Capacity) && std::is_trivially_copyable_v<Item>);

 public:
  explicit Ring(Wakeup& consumer) : consumer_(consumer) {
    void* memory = mmap(nullptr, sizeof(Slot) * Capacity, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    slots_ = static_cast<Slot*>(memory);
  }
  ~Ring() { munmap(slots_, sizeof(Slot) * Capacity); }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  // Fails unless `headroom` slots stay free for more important items.
  [[nodiscard]] bool push(const Item& item, std::size_t headroom = 0) noexcept {
    std::uint64_t position = head_.load(std::memory_order_relaxed);
    do {
      if (position + headroom >= tail_.load(std::memory_order_acquire) + Capacity) return false;
    } while (!head_.compare_exchange_weak(position, position + 1, std::memory_order_relaxed));
    Slot& slot = slots_[position % Capacity];
    slot.item = item;
    std::atomic_ref(slot.published).store(position + 1, std::memory_order_release);
    // The consumer read this line last: fetch it back before a launch has to wait for it.
    __builtin_prefetch(&slots_[(position + kPrefetchDistance) % Capacity], 1);
    if ((position + 1) % (Capacity / 4) == 0) consumer_.signal();
    return true;
  }

  // Visits everything pushed before the call, in order, and never twice. One consumer only.
  template <class Visit>
  void drain(Visit visit) {
    const std::uint64_t head = head_.load(std::memory_order_acquire);
    std::uint64_t position = tail_.load();
    const Finally free_slots([&] { tail_.store(position, std::memory_order_release); });
    while (position != head) {
      Slot& slot = slots_[position++ % Capacity];
      while (std::atomic_ref(slot.published).load(std::memory_order_acquire) != position) {
        std::this_thread::yield();  // The producer is between claiming the slot and filling it.
      }
      visit(slot.item);
    }
  }

 private:
  static constexpr std::size_t kCacheLine = 64;
  static constexpr std::size_t kPrefetchDistance = 2;

  struct alignas(kCacheLine) Slot {
    std::uint64_t published;
    Item item;
  };

  Wakeup& consumer_;
  Slot* slots_;
  std::atomic<std::uint64_t> head_{0};
  std::atomic<std::uint64_t> tail_{0};
};

}  // namespace otel_gpu
