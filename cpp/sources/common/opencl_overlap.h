#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "model/event.h"

namespace otel_gpu {

// As CL_DEVICE_VENDOR_ID gives them.
// NOLINTNEXTLINE(performance-enum-size)
enum class PciVendor : std::uint32_t { none = 0, amd = 0x1002, nvidia = 0x10DE, intel = 0x8086 };

}  // namespace otel_gpu

// A vendor's OpenCL may run on the runtime that the vendor's own source watches, so both would see
// one command. The OpenCL layer keeps it, since only it sees the thread that enqueued it, and the
// vendor's source asks here, at launch, what to leave out.
namespace otel_gpu::overlap {

// Marks the calling thread while the layer has a command in the driver.
class Enqueueing {
 public:
  Enqueueing() noexcept { ++depth_; }
  ~Enqueueing() { --depth_; }
  Enqueueing(const Enqueueing&) = delete;
  Enqueueing& operator=(const Enqueueing&) = delete;

  static bool now() noexcept { return depth_ != 0; }

 private:
  static inline thread_local unsigned depth_ = 0;
};

// What the layer and one vendor's source tell each other.
struct Shared {
  std::atomic<bool> has_traced_queue{false};  // Set by the layer.
  // Set by the vendor's source, so that both give one GPU the same id. It describes the GPU at that
  // bus, device and function, if it knows one.
  std::atomic<std::optional<Device> (*)(std::uint32_t pci_location)> describe_gpu_at{nullptr};
};

inline Shared& with(PciVendor vendor) noexcept {
  static constinit Shared amd, intel, rest;
  if (vendor == PciVendor::amd) return amd;
  return vendor == PciVendor::intel ? intel : rest;
}

// Whether the layer reports what this thread is submitting to a device of `vendor`. A driver may
// submit from a thread of its own, so once it has a traced queue, whatever is not `known_as_ours`
// (as a launch inside a HIP call is) counts as OpenCL's.
inline bool opencl_reports_launch(PciVendor vendor, bool known_as_ours) noexcept {
  return Enqueueing::now() ||
         (!known_as_ours && with(vendor).has_traced_queue.load(std::memory_order_relaxed));
}

}  // namespace otel_gpu::overlap
