// libcupti.so.13 for tests, on NVIDIA's own headers, with the habits of the real one that matter:
// one subscriber, one owner of the buffers, a flush that holds back a buffer with unfinished
// records, and callbacks whose disabling silences the driver's for good.

#include "fake_cupti.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <utility>

using namespace fake;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  const char* wanted = std::getenv("FAKE_CUPTI_VERSION");
  *version = wanted != nullptr ? static_cast<std::uint32_t>(std::stoul(wanted)) : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, std::uint64_t* id) {
  *id = *reinterpret_cast<const std::uint64_t*>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/, std::uint32_t /*count*/) {
  if (std::getenv("FAKE_CUPTI_NO_UNIFIED_MEMORY") != nullptr)
    return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  const std::scoped_lock lock(state().mutex);
  state().unified_memory_configured = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
  *name =
      result == CUPTI_ERROR_NOT_COMPATIBLE ? "CUPTI_ERROR_NOT_COMPATIBLE" : "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  const CUpti_TimestampCallbackFunc clock = state().clock;
  *time =
      clock != nullptr ? clock() : wall_now() + static_cast<std::uint64_t>(state().clock_offset);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext /*context*/, std::uint32_t* device) {
  *device = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, std::uint32_t id,
                                 const char** name) {
  static const std::map<CUpti_CallbackId, const char*> kCallNames{
      {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel"},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, "cuGraphLaunch"},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphConditionalHandleCreate, "cuGraphConditionalHandleCreate"},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, "cuGraphInstantiateWithFlags"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync, "cuMemcpyAsync"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async, "cuMemsetD8Async"},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, "cuStreamSynchronize"},
      {CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, "cuModuleLoadData"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, "cuMemAlloc_v2"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, "cuMemFree_v2"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemCreate, "cuMemCreate"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemRelease, "cuMemRelease"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemMap, "cuMemMap"},
      {CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, "cuMemUnmap"},
      {CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent, "cuCtxGetCurrent"},
  };
  const auto found = kCallNames.find(id);
  if (found == kCallNames.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->second;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* data) {
  if (std::getenv("FAKE_CUPTI_INCOMPATIBLE") != nullptr) return CUPTI_ERROR_NOT_COMPATIBLE;
  if (state().callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state().callback_data = data;
  state().callback = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* data, CUpti_SubscriberParams* /*parameters*/) {
  return cuptiSubscribe(handle, callback, data);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  state().callback = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  const std::scoped_lock lock(state().mutex);
  state().callback = nullptr;
  state().kinds = {};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t on, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const bool silences =
      domain == CUPTI_CB_DOMAIN_RUNTIME_API ||
      (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture);
  if (state().callbacks[domain][id].exchange(on != 0) && on == 0 && silences)
    state().driver_silenced = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(std::uint32_t on, CUpti_SubscriberHandle /*handle*/,
                              CUpti_CallbackDomain domain) {
  for (auto& enabled : state().callbacks[domain]) enabled = on != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::scoped_lock lock(state().mutex);
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  const std::scoped_lock lock(state().mutex);
  state().clock = clock;
  state().clock_offset = static_cast<std::int64_t>(clock() - wall_now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, std::size_t* /*size*/,
                                      void* value) {
  const std::scoped_lock lock(state().mutex);
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER)
    state().buffers_come_zeroed = *static_cast<std::uint8_t*>(value) != 0;
  // The header calls this undefined.
  if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER &&
      std::ranges::count(state().kinds, true) != 0)
    std::abort();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(state().mutex);
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !state().unified_memory_configured)
    return CUPTI_ERROR_NOT_READY;
  note_switch(kind, true);
  state().kinds[kind] = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::scoped_lock lock(state().mutex);
  note_switch(kind, false);
  state().kinds[kind] = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  ++state().flushes_waiting;
  while (state().stalled) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  --state().flushes_waiting;
  const std::scoped_lock lock(state().library_call, state().mutex);
  flush(flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* bytes, std::size_t filled,
                                       CUpti_Activity** record) {
  std::uint8_t* next = *record == nullptr
                           ? bytes
                           : reinterpret_cast<std::uint8_t*>(*record) + size_of((*record)->kind);
  if (next >= bytes + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  std::uint32_t kind = 0;
  std::memcpy(&kind, next, sizeof kind);
  if (size_of(kind) == 0) return CUPTI_ERROR_INVALID_KIND;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  const std::scoped_lock lock(state().mutex);
  *dropped = std::exchange(state().dropped, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
