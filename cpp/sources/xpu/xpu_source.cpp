#include "sources/xpu/xpu_source.h"

#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "model/options.h"
#include "sources/xpu/counters/kernel_addresses.h"
#include "sources/xpu/hooks.h"

namespace otel_gpu::xpu {
namespace {

using Level = Views::Level;

// Before this, PTI keeps a copy of each record's name until the process ends.
constexpr pti::Version kSharesNames{1, 1, 0};
constexpr std::uint64_t kKeptBesideName = 200;
constexpr std::uint64_t kMaxKept = 1 << 30;

}  // namespace

XpuSource& XpuSource::start(const LevelZero& level_zero, const Pti& pti, Tracer& tracer) {
  level_zero.init(ze::kGpu);  // The program may have used only the other way to start.
  ze::Handle signalled = level_zero.create_signalled_event();
  pti.skip_exit_in_forked_children();

  Notes& notes = *new Notes(tracer);  // Callbacks use it from now on, whatever follows.
  const Hooks hooks(level_zero, notes);
  hook_launches(hooks, level_zero, pti);
  hook_waits_and_memory(hooks);
  hook_kernel_addresses(hooks, level_zero);
  hooks.start();
  if (options().host_calls) {
    const Hooks calls(level_zero, notes);
    hook_host_calls(calls, pti);
    calls.start();
  }
  if (pti.in_use()) throw std::runtime_error("another profiler was using PTI before we started");
  // Whenever it is first called, it switches the loader's tracing off.
  level_zero.init_management(0);
  auto& source = *new XpuSource(level_zero, pti, signalled, notes, tracer);
  if (!source.views_.set_level(Level::watching)) throw std::runtime_error("PTI did not start");
  subscribe_to_operations(pti, notes);
  return source;
}

XpuSource::XpuSource(const LevelZero& level_zero, const Pti& pti, ze::Handle signalled,
                     Notes& notes, Tracer& tracer)
    : losses_(tracer.losses()),
      notes_(notes),
      views_(level_zero, pti, signalled),
      decoder_(level_zero, pti, losses_),
      pti_keeps_names_(pti.version < kSharesNames) {}

// PTI writes a record when the work has ended, so it is poll() that stops it.
void XpuSource::set_capturing(bool capturing) {
  const std::scoped_lock lock(mutex_);
  if (capturing) {
    if (std::exchange(stopped_, false)) forget_kernels_and_events();
    captured_lately_ = true;
    views_.set_level(full_ ? Level::watching : Level::recording);
  }
  notes_.set_capturing(capturing);
}

Nanos XpuSource::poll(EventSink& sink) {
  const Nanos time = now();
  std::unique_lock lock(mutex_);
  const bool captured = std::exchange(captured_lately_, notes_.capturing());
  lock.unlock();

  const Buffers::Stretches records = views_.harvest();
  decoder_.begin_poll(time);
  // After the harvest, so that the note on each of its records is in by now.
  notes_.drain([&](const Note& note) { decoder_.decode(note, sink); });
  views_.buffers().walk(records, [&](const Record& record) {
    if (pti_keeps_names_) weigh(record);
    decoder_.decode(record, sink);
  });
  if (full_) decoder_.abandon(Loss::buffer_full);
  const Nanos reported_until = decoder_.end_poll();
  sink.set_status(feature::kLevelZero, full_ ? feature_status::kUnavailable : feature_status::kOn);

  lock.lock();
  if (!full_ && kept_by_pti_ > kMaxKept) {
    full_ = true;
    warn(
        "Intel GPUs are no longer traced: PTI before 1.1 keeps memory for every operation, and "
        "has reached 1 GiB; upgrade intel-pti, or set OTEL_GPU_CAPTURE=sampled");
  }
  if (full_ || !(captured || captured_lately_ || decoder_.awaits_records()))
    views_.set_level(Level::watching);
  return reported_until;
}

void XpuSource::weigh(const Record& record) {
  if (record.kind() == pti::Kind::wait) return;
  kept_by_pti_ += kKeptBesideName;
  if (record.kind() == pti::Kind::kernel)
    kept_by_pti_ += std::strlen(record.as<pti::KernelRecord>().name);
}

void XpuSource::abandon(EventSink& /*sink*/) {
  decoder_.abandon(Loss::unfinished);
  const std::scoped_lock lock(mutex_);
  if (notes_.capturing()) return;  // Started again meanwhile.
  stopped_ = true;
  views_.set_level(Level::off);
}

}  // namespace otel_gpu::xpu
