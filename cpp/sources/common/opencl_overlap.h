#pragma once

#include <atomic>
#include <cstdint>

// A vendor's OpenCL may run on the runtime that the vendor's own source watches, so both would see
// one command. The OpenCL layer keeps it, since only it sees the thread that enqueued it, and the
// vendor's source asks here, at launch, what to leave out.
namespace otel_gpu::opencl {

// PCI vendor ids, as CL_DEVICE_VENDOR_ID gives them.
// NOLINTNEXTLINE(performance-enum-size)
enum class Vendor : std::uint32_t { none = 0, amd = 0x1002, nvidia = 0x10DE, intel = 0x8086 };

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

inline std::atomic<bool>& has_traced_queue(Vendor vendor) noexcept {
  static std::atomic<bool> amd, intel, other;
  if (vendor == Vendor::amd) return amd;
  return vendor == Vendor::intel ? intel : other;
}

// Whether the layer reports what this thread is submitting to a device of `vendor`. A driver may
// submit from a thread of its own, so once it has a traced queue, whatever is not `known_as_ours`
// (as a launch inside a HIP call is) counts as OpenCL's.
inline bool reports_launch(Vendor vendor, bool known_as_ours) noexcept {
  return Enqueueing::now() ||
         (!known_as_ours && has_traced_queue(vendor).load(std::memory_order_relaxed));
}

}  // namespace otel_gpu::opencl
