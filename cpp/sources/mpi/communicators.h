#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "model/collective.h"

namespace otel_gpu::mpi {

inline std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  const auto scramble = [](std::uint64_t bits) {  // SplitMix64.
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return scramble(scramble(seed) + value);
}

// MPI has the program order the collective calls on a communicator, so one thread uses it at a
// time.
struct Communicator {
  std::uint64_t id = 0;  // Zero if we did not see it made.
  bool in_step = false;  // Whether the counts below are sure to equal those of the other ranks.
  bool inter = false;
  int rank = 0;
  int size = 0;
  int peers = 0;  // The size of the remote group, if there is one.
  std::uint64_t children = 0;
  std::array<std::uint64_t, kCollectiveKinds.size()> calls{};
};

// Communicators by handle. Finding one takes no lock, since entries are reused and never freed.
class Communicators {
 public:
  struct Entry {
    Communicator communicator;
    std::atomic<std::uintptr_t> handle{0};  // Zero while the entry is free.
    std::atomic<Nanos> busy_since{0};       // Of the traced call in progress.
    Entry* next = nullptr;
  };

  Entry* find(std::uintptr_t handle) noexcept {
    for (Entry* entry = bucket(handle).load(); entry != nullptr; entry = entry->next) {
      if (entry->handle.load(std::memory_order_acquire) == handle) return entry;
    }
    return nullptr;
  }

  // Null if another thread has just added it.
  Entry* add(std::uintptr_t handle, const Communicator& communicator) {
    const std::scoped_lock lock(mutex_);
    if (find(handle) != nullptr) return nullptr;
    Entry* entry = bucket(handle);
    while (entry != nullptr && entry->handle != 0) entry = entry->next;
    if (entry == nullptr) {
      entry = new Entry{.communicator = {}, .next = bucket(handle)};
      bucket(handle) = entry;
    }
    entry->communicator = communicator;
    entry->handle = handle;
    return entry;
  }

  template <class Visit>
  void each_call_in_progress(Visit visit) const {
    for (const auto& first : buckets_) {
      for (const Entry* entry = first; entry != nullptr; entry = entry->next) {
        if (const Nanos since = entry->busy_since; since != 0) visit(since);
      }
    }
  }

 private:
  std::atomic<Entry*>& bucket(std::uintptr_t handle) {
    return buckets_[mix(0, handle) % buckets_.size()];
  }

  std::array<std::atomic<Entry*>, 256> buckets_{};
  std::mutex mutex_;
};

inline constinit Communicators communicators;

}  // namespace otel_gpu::mpi
