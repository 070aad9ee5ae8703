#include "sources/cuda/other_profilers.h"

#include <array>

#include "base/imports.h"
#include "base/log.h"

namespace otel_gpu::cuda {
namespace {

// Ours, which now serve the other profilers' calls too.
struct Shared {
  const Cupti* cupti = nullptr;
  Subscription* subscription = nullptr;
  Activity* activity = nullptr;
} shared;

CUptiResult set_attribute(CUpti_ActivityAttribute attribute, std::size_t* size, void* value) {
  // Kineto resets this after each profile, which is undefined while anyone is recording.
  if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) return CUPTI_SUCCESS;
  // We zero every buffer, another profiler's too.
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) return CUPTI_SUCCESS;
  return shared.cupti->set_attribute(attribute, size, value);
}

// These keep records apart by subscriber, and another profiler has our handle. Callers such as JAX
// answer a refusal by using the older calls, which we serve.
constexpr std::array kRefusedCalls{"cuptiSubscribe_v2",
                                   "cuptiActivityRegisterCallbacks_v2",
                                   "cuptiActivityEnable_v2",
                                   "cuptiActivityEnableAndDump_v2",
                                   "cuptiActivityDisable_v2",
                                   "cuptiActivityEnableDriverApi_v2",
                                   "cuptiActivityEnableRuntimeApi_v2",
                                   "cuptiActivityEnableRawTimestamps_v2",
                                   "cuptiActivitySetAttribute_v2",
                                   "cuptiActivityGetNumDroppedRecords_v2"};

CUptiResult refuse() { return CUPTI_ERROR_NOT_SUPPORTED; }

Replacements replacements() {
  Replacements all{
      {"cuptiSubscribe",
       with_signature<decltype(cuptiSubscribe)>([](auto* handle, auto callback, void* data) {
         return shared.subscription->other_subscribe(handle, callback, data);
       })},
      {"cuptiUnsubscribe", with_signature<decltype(cuptiUnsubscribe)>(
                               [](auto) { return shared.subscription->other_unsubscribe(); })},
      {"cuptiEnableCallback",
       with_signature<decltype(cuptiEnableCallback)>([](auto on, auto, auto domain, auto id) {
         return shared.subscription->other_enable_callback(on != 0, domain, id);
       })},
      {"cuptiEnableDomain",
       with_signature<decltype(cuptiEnableDomain)>([](auto on, auto, auto domain) {
         return shared.subscription->other_enable_domain(on != 0, domain);
       })},
      {"cuptiEnableAllDomains", with_signature<decltype(cuptiEnableAllDomains)>([](auto on, auto) {
         return shared.subscription->other_enable_all(on != 0);
       })},
      {"cuptiActivityRegisterCallbacks",
       with_signature<decltype(cuptiActivityRegisterCallbacks)>([](auto request, auto complete) {
         shared.activity->other_register_buffers(request, complete);
         return CUPTI_SUCCESS;
       })},
      {"cuptiActivityRegisterTimestampCallback",
       with_signature<decltype(cuptiActivityRegisterTimestampCallback)>([](auto clock) {
         shared.activity->other_register_clock(clock);
         return CUPTI_SUCCESS;
       })},
      {"cuptiActivityEnable", with_signature<decltype(cuptiActivityEnable)>(
                                  [](auto kind) { return shared.activity->other_enable(kind); })},
      {"cuptiActivityDisable", with_signature<decltype(cuptiActivityDisable)>(
                                   [](auto kind) { return shared.activity->other_disable(kind); })},
      {"cuptiActivityFlushAll", with_signature<decltype(cuptiActivityFlushAll)>([](auto flags) {
         return shared.activity->other_flush(flags);
       })},
      {"cuptiActivitySetAttribute",
       with_signature<decltype(cuptiActivitySetAttribute)>(set_attribute)},
      // TEARDOWN_CUPTI=1 asks for this, but we are still using it.
      {"cuptiFinalize", with_signature<decltype(cuptiFinalize)>([] { return CUPTI_SUCCESS; })},
  };
  for (const char* name : kRefusedCalls) all.emplace(name, with_signature(refuse));
  return all;
}

}  // namespace

void redirect_other_profilers(const Cupti& cupti, Subscription& subscription, Activity& activity) {
  shared = {.cupti = &cupti, .subscription = &subscription, .activity = &activity};
  if (!redirect_calls(cupti.handle, replacements())) {
    warn("CUPTI cannot be shared on this system; to use another profiler, run without --gpu");
  }
}

}  // namespace otel_gpu::cuda
