#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/serial_map.h"
#include "capture/source.h"
#include "sources/common/name_cache.h"
#include "sources/xpu/buffers.h"
#include "sources/xpu/command_lists.h"
#include "sources/xpu/devices.h"
#include "sources/xpu/notes.h"
#include "sources/xpu/pti_clock.h"

namespace otel_gpu::xpu {

// Joins PTI's records to our notes. For the tracer thread only.
class Decoder {
 public:
  Decoder(const LevelZero& level_zero, const Pti& pti, Losses& losses)
      : losses_(losses), devices_(level_zero), clock_(pti), lists_(pti.version, losses) {}

  // In each poll, in this order.
  void begin_poll(Nanos time);
  void decode(const Note& note, EventSink& sink);
  void decode(const Record& record, EventSink& sink);
  // When the oldest launch that is awaited was made, or the time of the poll.
  Nanos end_poll();

  [[nodiscard]] bool awaits_records() const { return awaits_records_; }
  void abandon(Loss reason);

 private:
  struct Stream {
    std::uint32_t id;
    ze::Handle handle = nullptr;
    const Device* device = nullptr;
  };

  struct KnownKernel {
    std::string symbol;
    const Name* name = nullptr;
  };

  void time_wait(const Note& note, EventSink& sink);
  void track_memory(const Note& note, EventSink& sink);

  template <class Layout>
  void join(const Layout& record, EventSink& sink);
  template <class Layout>
  void report(const Layout& record, const Note& operation, Launch launch, Nanos offset,
              EventSink& sink);
  const Name* kernel_name(const void* kernel, const char* symbol, Names& names);

  Losses& losses_;
  Devices devices_;
  PtiClock clock_;
  CommandLists lists_;
  SerialMap<Note> awaited_;  // Launches whose records have not come, by PTI's id.
  std::unordered_map<const void*, Stream> streams_;
  // By handle, since PTI may copy a name for each record.
  NameCache<std::array<KnownKernel, 4093>> kernels_;
  const Device* last_device_ = nullptr;
  Nanos time_ = 0;
  bool awaits_records_ = false;
};

}  // namespace otel_gpu::xpu
