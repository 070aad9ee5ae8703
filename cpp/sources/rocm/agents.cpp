#include "sources/rocm/agents.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "base/text.h"
#include "sources/common/known_devices.h"
#include "sources/rocm/counters/hardware.h"

namespace otel_gpu::rocm {
namespace {

constexpr std::size_t kShortestAgent = offsetof(Agent, unique_id);

std::vector<Agent> list_gpus(const Sdk& sdk) {
  std::vector<Agent> gpus;
  const auto keep = [](int, const void** agents, std::size_t count, void* kept) {
    for (const void* theirs : std::span(agents, count)) {
      const std::uint64_t size = static_cast<const Agent*>(theirs)->size;
      Agent agent{};
      std::memcpy(&agent, theirs, std::min(size, sizeof agent));
      if (size < sizeof agent) agent.visible_to = kVisibleToHip;
      if (agent.type == kGpu) static_cast<std::vector<Agent>*>(kept)->push_back(agent);
    }
    return kSuccess;
  };
  sdk.check(sdk.query_available_agents(kAgentVersion, keep, kShortestAgent, &gpus));
  return gpus;
}

// As otel_gpu/devices/amd.py has it. HIP's UUID is the text of the unique id's 16 digits. Some
// cards have none, and the partitions of one card may share theirs.
std::string id_of(const Agent& gpu, const std::vector<Agent>& all) {
  std::array<char, 32> text{};
  if (gpu.unique_id != 0 && std::ranges::count(all, gpu.unique_id, &Agent::unique_id) == 1) {
    static_cast<void>(std::snprintf(text.data(), text.size(), "%016" PRIx64, gpu.unique_id));
    return format_uuid(text.data());
  }
  static_cast<void>(std::snprintf(text.data(), text.size(), "amd-%04x:%02x:%02x.%x", gpu.pci_domain,
                                  (gpu.pci_location >> 8U) & 0xFFU,
                                  (gpu.pci_location >> 3U) & 0x1FU, gpu.pci_location & 7U));
  return text.data();
}

}  // namespace

Agents::Agents(const Sdk& sdk) {
  const std::vector<Agent> all = list_gpus(sdk);
  std::uint32_t visible = 0;
  for (const Agent& gpu : all) {
    const bool named = gpu.product_name != nullptr && *gpu.product_name != '\0';
    const bool in_hip = (gpu.visible_to & kVisibleToHip) != 0;
    gpus_.push_back({.agent = gpu.id,
                     .pci_location = gpu.pci_location,
                     .description = {.id = id_of(gpu, all),
                                     .name = named ? exportable(gpu.product_name, 256) : "AMD GPU",
                                     .index = in_hip ? visible++ : gpu.index_in_type,
                                     .occupancy = {},
                                     .hardware = in_hip ? make_hardware(sdk, gpu.id) : nullptr}});
  }
}

const Device* Agents::gpu(Handle agent) {
  const auto found = std::ranges::find(gpus_, agent, &Gpu::agent);
  if (found == gpus_.end()) return nullptr;
  if (found->device == nullptr) found->device = known_device(found->description);
  return found->device;
}

std::vector<Device> Agents::with_counters() const {
  std::vector<Device> devices;
  for (const Gpu& gpu : gpus_) {
    if (gpu.description.hardware) devices.push_back(gpu.description);
  }
  return devices;
}

std::optional<Device> Agents::at_pci_location(std::uint32_t location) const {
  if (std::ranges::count(gpus_, location, &Gpu::pci_location) != 1) return std::nullopt;
  return std::ranges::find(gpus_, location, &Gpu::pci_location)->description;
}

}  // namespace otel_gpu::rocm
