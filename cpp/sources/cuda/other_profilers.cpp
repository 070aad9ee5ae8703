#include "sources/cuda/other_profilers.h"

#include <array>

#include "base/imports.h"
#include "base/log.h"

namespace otel_gpu::cuda {
namespace {

struct Owner {
  const Cupti* cupti = nullptr;
  Subscription* subscription = nullptr;
  Activity* activity = nullptr;
} owner;

// Checks a replacement against the signature in CUPTI's header.
template <class Function>
void* like(Function* replacement) {
  return reinterpret_cast<void*>(replacement);
}

CUptiResult set_attribute(CUpti_ActivityAttribute attribute, std::size_t* size, void* value) {
  // Kineto resets this after each profile, which is undefined while anyone is recording.
  if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) return CUPTI_SUCCESS;
  // We zero every buffer, another profiler's too.
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) return CUPTI_SUCCESS;
  return owner.cupti->set_attribute(attribute, size, value);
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
       like<decltype(cuptiSubscribe)>([](auto* handle, auto callback, void* data) {
         return owner.subscription->other_subscribe(handle, callback, data);
       })},
      {"cuptiUnsubscribe", like<decltype(cuptiUnsubscribe)>(
                               [](auto) { return owner.subscription->other_unsubscribe(); })},
      {"cuptiEnableCallback",
       like<decltype(cuptiEnableCallback)>([](auto on, auto, auto domain, auto id) {
         return owner.subscription->other_enable_callback(on != 0, domain, id);
       })},
      {"cuptiEnableDomain", like<decltype(cuptiEnableDomain)>([](auto on, auto, auto domain) {
         return owner.subscription->other_enable_domain(on != 0, domain);
       })},
      {"cuptiEnableAllDomains", like<decltype(cuptiEnableAllDomains)>([](auto on, auto) {
         return owner.subscription->other_enable_all(on != 0);
       })},
      {"cuptiActivityRegisterCallbacks",
       like<decltype(cuptiActivityRegisterCallbacks)>([](auto request, auto complete) {
         owner.activity->other_register_buffers(request, complete);
         return CUPTI_SUCCESS;
       })},
      {"cuptiActivityRegisterTimestampCallback",
       like<decltype(cuptiActivityRegisterTimestampCallback)>([](auto clock) {
         owner.activity->other_register_clock(clock);
         return CUPTI_SUCCESS;
       })},
      {"cuptiActivityEnable", like<decltype(cuptiActivityEnable)>(
                                  [](auto kind) { return owner.activity->other_enable(kind); })},
      {"cuptiActivityDisable", like<decltype(cuptiActivityDisable)>(
                                   [](auto kind) { return owner.activity->other_disable(kind); })},
      {"cuptiActivityFlushAll", like<decltype(cuptiActivityFlushAll)>(
                                    [](auto flags) { return owner.activity->other_flush(flags); })},
      {"cuptiActivitySetAttribute", like<decltype(cuptiActivitySetAttribute)>(set_attribute)},
      // TEARDOWN_CUPTI=1 asks for this, but we are still using it.
      {"cuptiFinalize", like<decltype(cuptiFinalize)>([] { return CUPTI_SUCCESS; })},
  };
  for (const char* name : kRefusedCalls) all.emplace(name, like(refuse));
  return all;
}

}  // namespace

void redirect_other_profilers(const Cupti& cupti, Subscription& subscription, Activity& activity) {
  owner = {.cupti = &cupti, .subscription = &subscription, .activity = &activity};
  if (!redirect_calls(cupti.handle, replacements())) {
    warn("CUPTI cannot be shared on this system; to use another profiler, run without --gpu");
  }
}

}  // namespace otel_gpu::cuda
