#include "sources/cuda/counters/cubins.h"

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "base/finally.h"

namespace otel_gpu::cuda {
namespace {

constexpr std::size_t kMaxBytes = 64 << 20;
constexpr std::size_t kMaxKnownLines = 1 << 16;

}  // namespace

void Cubins::keep_if_it_has_lines(const SamplingApi& api, const CUpti_ModuleResourceData& module) {
  const std::string_view cubin(module.pCubin, module.cubinSize);
  if (cubin.find(".debug_line") == std::string_view::npos) return;
  CUpti_GetCubinCrcParams params{};
  params.size = CUpti_GetCubinCrcParamsSize;
  params.cubin = cubin.data();
  params.cubinSize = cubin.size();
  if (OTEL_GPU_CUPTI(api, cuptiGetCubinCrc)(&params) != CUPTI_SUCCESS) return;
  const std::scoped_lock lock(mutex_);
  if (bytes_ + cubin.size() > kMaxBytes) return;
  if (cubins_.try_emplace(+params.cubinCrc, cubin).second) bytes_ += cubin.size();
}

const Cubins::Line& Cubins::line_of(const SamplingApi& api, const CUpti_PCSamplingPCData& place) {
  if (lines_.size() == kMaxKnownLines) lines_.clear();
  const auto [known, is_new] =
      lines_.try_emplace({+place.cubinCrc, +place.functionIndex, +place.pcOffset});
  if (is_new) known->second = look_up(api, place);
  return known->second;
}

Cubins::Line Cubins::look_up(const SamplingApi& api, const CUpti_PCSamplingPCData& place) {
  std::unique_lock lock(mutex_);
  const auto cubin = cubins_.find(+place.cubinCrc);
  if (cubin == cubins_.end()) return {};
  lock.unlock();

  CUpti_GetSassToSourceCorrelationParams params{};
  params.size = CUpti_GetSassToSourceCorrelationParamsSize;
  params.cubin = cubin->second.data();
  params.cubinSize = cubin->second.size();
  params.functionName = place.functionName;
  params.pcOffset = place.pcOffset;
  const Finally free_texts([&] {
    std::free(params.fileName);
    std::free(params.dirName);
  });
  if (OTEL_GPU_CUPTI(api, cuptiGetSassToSourceCorrelation)(&params) != CUPTI_SUCCESS ||
      params.fileName == nullptr) {
    return {};
  }
  const std::filesystem::path folder = params.dirName != nullptr ? params.dirName : "";
  return {.file = folder / params.fileName, .number = params.lineNumber};
}

}  // namespace otel_gpu::cuda
