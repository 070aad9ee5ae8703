#include "sources/xpu/views.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

#include "model/event.h"

namespace otel_gpu::xpu {
namespace {

using pti::Kind;

constexpr std::uint32_t bit(Kind kind) { return 1U << index_of(kind); }

constexpr std::uint32_t kWatching = bit(Kind::wait);
constexpr std::uint32_t kRecording =
    kWatching | bit(Kind::kernel) | bit(Kind::copy) | bit(Kind::peer_copy) | bit(Kind::fill);

Buffers* shared_buffers = nullptr;  // PTI's buffer callbacks carry no data of ours.
thread_local bool own_call = false;

}  // namespace

Views::Views(const LevelZero& level_zero, const Pti& pti, ze::Handle signalled)
    : level_zero_(level_zero), pti_(pti), signalled_(signalled), buffers_(pti) {
  pti_.flush();  // Safe while no view is on. An earlier tool gets its buffers back.
  shared_buffers = &buffers_;
  const pti::Result result = pti_.set_buffer_callbacks(
      [](std::uint8_t** bytes, std::size_t* size) {
        *bytes = shared_buffers->give_out();
        *size = Buffers::kBytes;
      },
      [](std::uint8_t* bytes, std::size_t, std::size_t) { shared_buffers->complete(bytes); });
  if (result != pti::kSuccess) throw std::runtime_error("PTI error " + std::to_string(result));
}

bool Views::set_level(Level level) {
  const std::scoped_lock lock(switch_mutex_);
  our_kinds_ = level == Level::off ? 0 : level == Level::watching ? kWatching : kRecording;
  return apply() == pti::kSuccess;
}

pti::Result Views::apply() {
  const Kinds wanted =
      our_kinds_ | other_profilers_kinds_ | (other_profilers_kinds_ != 0 ? kWatching : 0);
  // On before off, so that PTI does not stop in between.
  while (const Kinds missing = wanted & ~on_) {
    const auto kind = static_cast<Kind>(std::countr_zero(missing));
    if (const pti::Result result = pti_.enable(kind); result != pti::kSuccess) return result;
    on_ |= bit(kind);
  }
  while (const Kinds spare = on_ & ~wanted) {
    const auto kind = static_cast<Kind>(std::countr_zero(spare));
    pti_.disable(kind);
    on_ &= ~bit(kind);
  }
  return pti::kSuccess;
}

Buffers::Stretches Views::harvest() {
  const std::scoped_lock lock(harvest_mutex_);
  collect();
  return std::exchange(unread_, {});
}

void Views::collect() {
  pass_through_pti();  // PTI looks for finished work only when someone waits.
  const Buffers::Stretches stretches = buffers_.take_new();
  pass_through_pti();  // It records the wait under the lock for all records, so those are whole.
  if (other_profilers_kinds_ != 0) share_with_other_profiler(stretches);
  if (our_kinds_ != 0) unread_.insert(unread_.end(), stretches.begin(), stretches.end());
}

void Views::pass_through_pti() const {
  if (!any_on()) return;
  own_call = true;
  level_zero_.await_event(signalled_, 0);
  own_call = false;
}

bool Views::inside_own_call() noexcept { return own_call; }

void Views::share_with_other_profiler(const Buffers::Stretches& stretches) {
  std::vector<std::uint32_t> own_waits;
  const auto is_own = [&](std::uint32_t call) { return std::ranges::count(own_waits, call) != 0; };
  buffers_.walk(stretches, [&](const Record& record) {
    const Kind kind = record.kind();
    if (kind == Kind::wait && record.as<pti::WaitRecord>().event == signalled_) {
      own_waits.push_back(record.as<pti::WaitRecord>().correlation);
      return;
    }
    if (kind == Kind::driver_call && is_own(record.as<pti::CallRecord>().correlation)) return;
    if (kind == Kind::correlation && is_own(record.as<pti::CorrelationRecord>().correlation))
      return;
    if ((other_profilers_kinds_ & bit(kind)) != 0) other_profiler_.add(record);
  });
}

pti::Result Views::set_other_profilers_callbacks(pti::RequestBuffer* request,
                                                 pti::CompleteBuffer* complete) {
  if (request == nullptr || complete == nullptr) return pti::kBadArgument;
  const std::scoped_lock lock(harvest_mutex_);
  collect();
  other_profiler_.set_callbacks(request, complete);
  return pti::kSuccess;
}

pti::Result Views::switch_other_profilers_view(Kind kind, bool on) {
  if (kind == Kind::none || index_of(kind) >= std::numeric_limits<Kinds>::digits)
    return pti::kBadArgument;
  const std::scoped_lock harvest_lock(harvest_mutex_);
  if (on && !other_profiler_.has_callbacks()) return pti::kNoCallbacks;
  collect();  // What came before goes by the old choice.
  const std::scoped_lock switch_lock(switch_mutex_);
  other_profilers_kinds_ =
      on ? other_profilers_kinds_ | bit(kind) : other_profilers_kinds_ & ~bit(kind);
  const pti::Result result = apply();
  if (result != pti::kSuccess) other_profilers_kinds_ &= ~bit(kind);
  return result;
}

pti::Result Views::flush_other_profiler() {
  const std::scoped_lock lock(harvest_mutex_);
  collect();
  other_profiler_.flush();
  return pti::kSuccess;
}

}  // namespace otel_gpu::xpu
