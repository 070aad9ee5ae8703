#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "counters/hardware.h"
#include "sources/cuda/counters/cubins.h"

namespace otel_gpu::cuda {

// CUPTI's PC sampling of one context, in the continuous mode, in which kernels run as they always
// do. It lasts as long as the context: starting, stopping or disabling it while another thread
// launches deadlocks CUPTI 13.0. So it has no windows, and a low rate instead.
class PcSession {
 public:
  // As the context is created. Throws if it cannot be sampled.
  PcSession(const SamplingApi& api, CUcontext context);

  // Appends what is new, without waiting for the device. Returns how many samples were lost.
  std::uint64_t read(Cubins& cubins, std::vector<counters::StallSamples>& samples);

 private:
  // Room for CUPTI to describe some program counters in.
  struct Places {
    explicit Places(std::size_t reasons);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> places;
    std::vector<CUpti_PCSamplingStallReason> counts;
  };

  template <class Params>
  [[nodiscard]] Params ours(std::size_t size) const;
  void learn_reasons();
  void configure();

  SamplingApi api_;
  CUcontext context_;
  std::map<std::uint32_t, std::string> reasons_;
  std::vector<std::uint32_t> reason_indices_;
  std::unique_ptr<Places> read_;
  std::unique_ptr<Places> cuptis_own_;
};

}  // namespace otel_gpu::cuda
