#include "sources/cuda/subscription.h"

#include <utility>

namespace otel_gpu::cuda {

Subscription::Subscription(const Cupti& cupti, CUpti_CallbackFunc callback, void* data)
    : cupti_(cupti) {
  cupti_.check(cupti_.subscribe(&handle_, callback, data));
}

Subscription::~Subscription() { cupti_.unsubscribe(handle_); }

void Subscription::want(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
  const std::scoped_lock lock(mutex_);
  state_of(domain, id)->ours = on;
  apply(domain, id);
}

void Subscription::allow_disabling(CUpti_CallbackId driver_call) {
  const std::scoped_lock lock(mutex_);
  state_of(CUPTI_CB_DOMAIN_DRIVER_API, driver_call)->may_disable = true;
}

CUptiResult Subscription::apply(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  CallbackState& state = *state_of(domain, id);
  const bool on = state.ours || state.theirs;
  const bool stays = domain == CUPTI_CB_DOMAIN_RUNTIME_API ||
                     (domain == CUPTI_CB_DOMAIN_DRIVER_API && !state.may_disable);
  if (on == state.enabled || (!on && stays)) return CUPTI_SUCCESS;
  const CUptiResult result = cupti_.enable_callback(on ? 1 : 0, handle_, domain, id);
  if (result == CUPTI_SUCCESS) state.enabled = on;
  return result;
}

CUptiResult Subscription::other_subscribe(CUpti_SubscriberHandle* handle,
                                          CUpti_CallbackFunc callback, void* data) {
  const std::scoped_lock lock(mutex_);
  if (others_callback_ != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  others_data_ = data;
  others_callback_ = callback;
  *handle = handle_;
  return CUPTI_SUCCESS;
}

CUptiResult Subscription::other_unsubscribe() {
  other_enable_all(false);
  others_callback_ = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult Subscription::other_enable_callback(bool on, CUpti_CallbackDomain domain,
                                                CUpti_CallbackId id) {
  const std::scoped_lock lock(mutex_);
  if (CallbackState* state = state_of(domain, id)) {
    state->theirs = on;
    return apply(domain, id);
  }
  if (domain < CUPTI_CB_DOMAIN_SIZE) others_used_[domain] |= on;
  return cupti_.enable_callback(on ? 1 : 0, handle_, domain, id);
}

CUptiResult Subscription::other_enable_domain(bool on, CUpti_CallbackDomain domain) {
  const std::scoped_lock lock(mutex_);
  if (state_of(domain, 0) == nullptr) {
    if (domain < CUPTI_CB_DOMAIN_SIZE && !std::exchange(others_used_[domain], on) && !on)
      return CUPTI_SUCCESS;
    return cupti_.enable_domain(on ? 1 : 0, handle_, domain);
  }
  // One by one, so that our own stay enabled throughout.
  for (CUpti_CallbackId id = 1; id < kIds; ++id) {
    state_of(domain, id)->theirs = on;
    apply(domain, id);
  }
  return CUPTI_SUCCESS;
}

CUptiResult Subscription::other_enable_all(bool on) {
  for (int domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < CUPTI_CB_DOMAIN_SIZE; ++domain) {
    other_enable_domain(on, static_cast<CUpti_CallbackDomain>(domain));
  }
  return CUPTI_SUCCESS;
}

}  // namespace otel_gpu::cuda
