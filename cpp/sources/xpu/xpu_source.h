#pragma once

#include <cstdint>
#include <mutex>

#include "capture/source.h"
#include "capture/tracer.h"
#include "sources/xpu/decoder.h"
#include "sources/xpu/notes.h"
#include "sources/xpu/views.h"

namespace otel_gpu::xpu {

// Kernels, copies and fills on Intel GPUs. PTI times them, and Level Zero's callbacks say whose
// they are.
class XpuSource final : public Source {
 public:
  // Starts PTI. Throws if it cannot trace, or if another tool is recording.
  static XpuSource& start(const LevelZero& level_zero, const Pti& pti, Tracer& tracer);

  Views& views() { return views_; }

  void set_capturing(bool capturing) override;
  Nanos poll(EventSink& sink) override;
  void abandon(EventSink& sink) override;

 private:
  XpuSource(const LevelZero& level_zero, const Pti& pti, ze::Handle signalled, Notes& notes,
            Tracer& tracer);

  void weigh(const Record& record);

  Losses& losses_;
  Notes& notes_;
  Views views_;
  Decoder decoder_;
  const bool pti_keeps_names_;
  std::uint64_t kept_by_pti_ = 0;

  std::mutex mutex_;
  bool captured_lately_ = false;
  bool stopped_ = false;
  bool full_ = false;
};

}  // namespace otel_gpu::xpu
