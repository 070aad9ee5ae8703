#pragma once

#include <atomic>
#include <mutex>
#include <utility>

#include "fake_cupti.h"

namespace fake {

// What the fake PM and PC sampling share: one user at a time, as on a real device.
struct Sampling {
  std::mutex mutex;
  CUptiResult refusal = CUPTI_SUCCESS;
  bool taken = false;
  std::atomic<int> turns{0};  // Of counters at a steady pace, so far.

  CUptiResult take() {
    if (refusal != CUPTI_SUCCESS) return refusal;
    return std::exchange(taken, true) ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
  }
};

inline Sampling& sampling() {
  static auto* sampling = new Sampling;
  return *sampling;
}

}  // namespace fake
