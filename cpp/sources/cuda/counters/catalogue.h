#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "counters/hardware.h"
#include "sources/cuda/counters/api.h"

namespace otel_gpu::cuda {

// What CUPTI knows of a chip's counters. It needs no privilege.
class Catalogue {
 public:
  using Host = std::shared_ptr<CUpti_Profiler_Host_Object>;

  // CUPTI keeps pointers into all of this for as long as it samples.
  struct Configuration {
    counters::Sources sources;
    std::vector<const char*> names;
    Host host;
    std::vector<std::uint8_t> image;
  };

  Catalogue(const SamplingApi& api, std::size_t device);

  [[nodiscard]] const std::string& chip() const { return chip_; }
  [[nodiscard]] std::vector<counters::Offer> offers() const;
  // With the ending that makes it a share or a rate.
  [[nodiscard]] std::optional<std::string> complete(const std::string& base,
                                                    const std::string& suffix) const;
  // Null unless they all exist and fit one pass.
  [[nodiscard]] std::unique_ptr<Configuration> configure(const counters::Sources& sources) const;

 private:
  using Properties = CUpti_Profiler_Host_GetMetricProperties_Params;

  [[nodiscard]] Host new_host() const;
  [[nodiscard]] std::optional<Properties> properties(const std::string& name) const;

  SamplingApi api_;
  std::string chip_;
  std::vector<std::uint8_t> availability_;
  Host host_;
};

}  // namespace otel_gpu::cuda
