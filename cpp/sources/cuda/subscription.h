#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "sources/cuda/libraries.h"

namespace otel_gpu::cuda {

// CUPTI's callbacks, which have one subscriber in a process. We keep that slot, and pass on what
// another profiler asks for.
class Subscription {
 public:
  static constexpr CUpti_CallbackId kIds = 2048;  // CUDA 13.5's driver has 877.

  Subscription(const Cupti& cupti, CUpti_CallbackFunc callback, void* data);
  ~Subscription();
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  // In the driver, runtime, resource and state domains.
  void want(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on);
  // In CUPTI 13.0, disabling the runtime's callbacks, or the driver's on stream capture, silences
  // those on launches for good. So all others stay enabled once they are, and are not passed on.
  void allow_disabling(CUpti_CallbackId driver_call);
  void pass_on(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept {
    const CUpti_CallbackFunc callback = others_callback_.load(std::memory_order_acquire);
    if (callback == nullptr) return;
    const CallbackState* state = state_of(domain, id);
    if (state == nullptr || state->theirs) callback(others_data_, domain, id, data);
  }

  // What another profiler's calls to CUPTI become.
  CUptiResult other_subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* data);
  CUptiResult other_unsubscribe();
  CUptiResult other_enable_callback(bool on, CUpti_CallbackDomain domain, CUpti_CallbackId id);
  CUptiResult other_enable_domain(bool on, CUpti_CallbackDomain domain);
  CUptiResult other_enable_all(bool on);

 private:
  static constexpr std::array kDomains{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API,
                                       CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_STATE};

  struct CallbackState {
    std::atomic<bool> theirs{false};
    bool ours = false;
    bool enabled = false;
    bool may_disable = false;
  };

  // Null in a domain that we never use ourselves.
  CallbackState* state_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) noexcept {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(kDomains, domain) - kDomains.begin());
    return index < states_.size() && id < kIds ? &states_[index][id] : nullptr;
  }
  CUptiResult apply(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  const Cupti& cupti_;
  CUpti_SubscriberHandle handle_ = nullptr;
  std::atomic<CUpti_CallbackFunc> others_callback_{nullptr};
  std::atomic<void*> others_data_{nullptr};
  std::mutex mutex_;
  std::array<std::array<CallbackState, kIds>, kDomains.size()> states_{};
  std::array<bool, CUPTI_CB_DOMAIN_SIZE> others_used_{};
};

}  // namespace otel_gpu::cuda
