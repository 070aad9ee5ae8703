#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace otel_gpu {

// The process's one table of values that a launch refers to by number. Numbers start at one, and
// have `Bits` bits.
//
// The values with numbers below `Permanent` are kept for good, as a program's first are often held
// longest. The other slots are used again in turn, passing over any whose value has been used in
// the last half of a turn. A slot gets a new number each time, so that one who still holds the old
// number finds nothing, rather than another value.
template <class Value, std::uint32_t Capacity, std::uint32_t Permanent, unsigned Bits = 32>
class Numbered {
 public:
  // Calls `make()` for a new key. Zero if the table is full of permanent values. It takes a lock.
  template <class Make>
  static std::uint32_t intern(std::initializer_list<std::string_view> key, Make make) {
    Index& index = Numbered::index();
    const std::scoped_lock lock(index.mutex);
    index.key.clear();
    for (const std::string_view part : key) index.key.append(part).push_back('\0');
    if (const auto found = index.numbers.find(index.key); found != index.numbers.end()) {
      keep(found->second);
      return found->second;
    }
    auto value = std::make_shared<const Value>(make());
    std::uint32_t number = 0;
    if (index.entries.size() < Capacity) {
      number = take_unused_slot(index);
    } else if constexpr (kReusable != 0) {
      number = reuse_slot(index);
    } else {
      return 0;
    }
    index.entries[number % Capacity] = {
        .key = &index.numbers.emplace(index.key, number).first->first, .value = std::move(value)};
    keep(number);
    return number;
  }

  // Null for zero, and for a value that has made way. It counts as a use, and takes a lock.
  static std::shared_ptr<const Value> find(std::uint32_t number) {
    if (number == 0) return nullptr;
    Index& index = Numbered::index();
    const std::scoped_lock lock(index.mutex);
    return keep(number) ? index.entries[number % Capacity].value : nullptr;
  }

  // Counts as a use, for those who cache numbers. False for a value that has made way. No lock.
  static bool keep(std::uint32_t number) noexcept {
    if (number < Permanent) return true;
    Slot& slot = slot_of(number);
    if (slot.number.load(std::memory_order_relaxed) != number) return false;
    slot.last_used.store(steps_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr std::uint32_t kReusable = Capacity - Permanent;

  struct Entry {
    const std::string* key = nullptr;
    std::shared_ptr<const Value> value{};
  };
  struct Index {
    std::mutex mutex;
    std::string key;
    std::unordered_map<std::string, std::uint32_t> numbers;
    std::vector<Entry> entries = std::vector<Entry>(1);
  };
  struct Slot {
    std::atomic<std::uint32_t> number;
    std::atomic<std::uint32_t> last_used;  // In steps.
  };

  static Index& index() {
    static Index* const instance = [] {
      const auto unlock = [] { index().mutex.unlock(); };
      pthread_atfork([] { index().mutex.lock(); }, unlock, unlock);
      return new Index;
    }();
    return *instance;
  }

  static Slot& slot_of(std::uint32_t number) noexcept { return slots_[number % Capacity]; }

  // These two return the slot's new number.
  static std::uint32_t take_unused_slot(Index& index) {
    const auto position = static_cast<std::uint32_t>(index.entries.size());
    index.entries.emplace_back();
    if (position >= Permanent) ++steps_;
    return slot_of(position).number = position;
  }

  static std::uint32_t reuse_slot(Index& index) {
    for (;;) {
      const std::uint32_t step = steps_++;
      const std::uint32_t position = Permanent + step % kReusable;
      Slot& slot = slots_[position];
      if (step - slot.last_used < kReusable / 2) continue;
      index.numbers.erase(index.numbers.find(*index.entries[position].key));
      return slot.number = static_cast<std::uint32_t>((slot.number + Capacity) % (1ULL << Bits));
    }
  }

  static inline std::array<Slot, Capacity> slots_{};
  static inline std::atomic<std::uint32_t> steps_{0};  // From one reusable slot to the next.
};

}  // namespace otel_gpu
