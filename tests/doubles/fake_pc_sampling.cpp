// PC sampling of the fake CUPTI. It yields the stalls that a test declares. An
// instruction's line is its offset.

#include <cupti_pcsampling.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "fake_sampling.h"

using namespace fake;

namespace {

struct Stall {
  std::string kernel;
  std::string cubin;
  std::uint32_t reason;
  std::uint32_t samples;
  std::uint64_t offset;
};

std::atomic<int> reads{0};

// As the real names, these come in pairs whose second counts part of the first again.
constexpr std::array kReasons{"long_scoreboard", "math_pipe_throttle", "barrier", "selected",
                              "no_instructions"};

std::vector<Stall>& unread = *new std::vector<Stall>;
bool context_exists = false;
bool overflowed = false;

std::uint64_t checksum(std::string_view cubin) { return std::hash<std::string_view>()(cubin); }

void notify(CUpti_CallbackId id, void* descriptor) {
  CUpti_ResourceData data{};
  data.context = reinterpret_cast<CUcontext>(&state());
  data.resourceDescriptor = descriptor;
  if (state().callbacks[CUPTI_CB_DOMAIN_RESOURCE][id])
    state().callback.load()(state().callback_data, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* /*params*/) {
  const std::scoped_lock lock(sampling().mutex);
  if (sampling().refusal == CUPTI_ERROR_HARDWARE_BUSY) std::abort();  // The real one does later.
  return sampling().take();
}

// Once anything can be launched, the real one may deadlock. Start and Stop are left out for that.
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* /*params*/) { std::abort(); }

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* params) {
  *params->numStallReasons = 2 * kReasons.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* params) {
  for (std::uint32_t i = 0; i < params->numStallReasons; ++i) {
    params->stallReasonIndex[i] = i;
    static_cast<void>(std::snprintf(params->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE,
                                    "smsp__pcsamp_warps_issue_stalled_%s%s", kReasons[i / 2],
                                    i % 2 == 0 ? "" : "_not_issued"));
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* params) {
  for (std::size_t i = 0; i < params->numAttributes; ++i) {
    const auto& info = params->pPCSamplingConfigurationInfo[i];
    if (info.attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE &&
        info.attributeData.collectionModeData.collectionMode !=
            CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS) {
      std::abort();
    }
  }
  return CUPTI_SUCCESS;
}

// One at a time, as if the buffer were too small.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* params) {
  const std::scoped_lock lock(sampling().mutex);
  auto& data = *static_cast<CUpti_PCSamplingData*>(params->pcSamplingData);
  if (!context_exists) std::abort();
  ++reads;
  if (std::exchange(overflowed, false)) return CUPTI_ERROR_OUT_OF_MEMORY;
  data.totalNumPcs = std::min<std::size_t>(unread.size(), 1);
  if (unread.empty()) return CUPTI_SUCCESS;
  const Stall& stall = unread.back();
  CUpti_PCSamplingPCData& place = data.pPcData[0];
  place.functionName = const_cast<char*>(fake_intern(stall.kernel.c_str()));
  place.cubinCrc = checksum(stall.cubin);
  place.pcOffset = stall.offset;
  place.stallReasonCount = 2;
  place.stallReason[0] = {stall.reason, stall.samples};
  place.stallReason[1] = {stall.reason + 1, stall.samples / 2};
  unread.pop_back();
  data.remainingNumPcs = unread.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* params) {
  params->cubinCrc = checksum({static_cast<const char*>(params->cubin), params->cubinSize});
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* params) {
  params->dirName = strdup("/src");
  params->fileName = strdup("kernels.cu");
  params->lineNumber = static_cast<std::uint32_t>(params->pcOffset);
  return CUPTI_SUCCESS;
}

// Loads the kernel's module, with lines unless `line` is zero.
void fake_stall(const char* kernel, const char* reason, std::uint32_t samples, std::uint32_t line) {
  const std::string cubin = std::string(kernel) + (line != 0 ? ".debug_line" : "");
  CUpti_ModuleResourceData module{.moduleId = 1, .cubinSize = cubin.size(), .pCubin = cubin.data()};
  notify(CUPTI_CBID_RESOURCE_MODULE_LOADED, &module);
  const auto index = std::ranges::find(kReasons, std::string_view(reason)) - kReasons.begin();
  const std::scoped_lock lock(sampling().mutex);
  unread.push_back({kernel, cubin, static_cast<std::uint32_t>(2 * index), samples, line});
}

void fake_set_context_exists(bool exists) {
  if (!exists) notify(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, nullptr);
  {
    const std::scoped_lock lock(sampling().mutex);
    context_exists = exists;
    sampling().taken = false;
  }
  if (exists) notify(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, nullptr);
}

int fake_stall_reads() { return reads; }

void fake_overflow_stalls() {
  const std::scoped_lock lock(sampling().mutex);
  overflowed = true;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
