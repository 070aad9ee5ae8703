#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/ring.h"
#include "capture/source.h"
#include "capture/tracer.h"
#include "sources/opencl/abi.h"

namespace otel_gpu::opencl {

// What a call leaves for the tracer thread.
struct Command {
  Launch launch{};
  Nanos returned = 0;
  ClEvent event = nullptr;  // Retained. Null for a synchronising call.
  Queue queue = nullptr;    // Only compared: it may be released by now.
  DeviceId device = nullptr;
  std::uint64_t bytes = 0;
  KernelShape shape{};
  OperationType type = OperationType::kernel;
  Direction direction = Direction::device_to_device;
  // Copied, because holding on to a kernel would stop the program from rebuilding it.
  std::array<char, 128> name{};
  std::string* long_name = nullptr;  // Owned. For the rare name that does not fit.
};

// Reads the times of each command from its event. Polling, unlike an event callback, costs the
// driver's threads nothing and tells exactly what is still outstanding.
class OpenClSource final : public Source {
 public:
  explicit OpenClSource(Tracer& tracer) : tracer_(tracer), commands_(tracer.wakeup()) {}

  // Makes sure that there is a source, if the tracer has started.
  static bool attach() noexcept;
  // Null unless commands are being traced now.
  static OpenClSource* capturing() noexcept;

  void note(const Command& command) noexcept;

  void set_capturing(bool capturing) override { capturing_ = capturing; }
  Nanos poll(EventSink& sink) override;
  void abandon(EventSink& sink) override;

 private:
  struct DeviceState {
    const Device* device;
    std::optional<Nanos> clock_offset;  // Ours minus the device's.
  };

  // False if the command has not finished.
  bool report(const Command& command, EventSink& sink);
  void release(const Command& command, std::optional<Loss> loss) noexcept;
  DeviceState& state_of(DeviceId device);

  Tracer& tracer_;
  std::atomic<bool> capturing_{false};
  Ring<Command, 1 << 15> commands_;
  std::deque<Command> pending_;
  std::map<DeviceId, DeviceState> devices_;
  std::unordered_map<Queue, std::uint32_t> streams_;
};

}  // namespace otel_gpu::opencl
