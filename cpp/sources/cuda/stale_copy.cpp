#include "sources/cuda/stale_copy.h"

#include <exception>

#include "base/finally.h"

namespace otel_gpu::cuda {
namespace {

// The count of suspicions at the thread's last fill, or zero if it has copied since.
thread_local std::uint64_t cleared_at = 0;

}  // namespace

StaleCopy::StaleCopy(const Driver& driver, const Cupti& cupti)
    : driver_(driver), cupti_(cupti), affected_(mishandles_copies(cupti)) {}

void StaleCopy::before_copy() noexcept { cleared_at = 0; }

void StaleCopy::before_graph(CUcontext context) noexcept try {
  const std::uint64_t suspicions = suspicions_;
  if (!affected_ || cleared_at == suspicions || context == nullptr) return;
  making_own_call_ = true;
  const Finally finished([] { making_own_call_ = false; });
  const std::optional<Target> target = target_in(context);
  if (!target) return;
  // In a pause too, since another thread may end it before this graph is uploaded.
  count_own_fills(+1);
  if (driver_.fill(target->address, kFillValue, 1, target->stream) == CUDA_SUCCESS)
    cleared_at = suspicions;
  count_own_fills(-1);
} catch (const std::exception&) {
  return;  // The next graph tries again.
}

std::optional<StaleCopy::Target> StaleCopy::target_in(CUcontext context) {
  std::unique_lock lock(targets_mutex_);
  if (const auto found = targets_.find(context); found != targets_.end()) return found->second;
  lock.unlock();
  Target target;
  // In any other mode, allocating would invalidate a capture that is under way.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver_.exchange_capture_mode(&mode);
  const bool created =
      driver_.allocate(&target.address, sizeof kFillValue) == CUDA_SUCCESS &&
      driver_.create_stream(&target.stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS;
  driver_.exchange_capture_mode(&mode);
  if (!created) return std::nullopt;
  lock.lock();
  return targets_.try_emplace(context, target).first->second;
}

void StaleCopy::count_own_fills(int change) {
  const std::scoped_lock lock(fills_mutex_);
  own_fills_ += change;
  if (!fills_wanted_) static_cast<void>(switch_fills());
}

CUptiResult StaleCopy::record_fills(bool on) {
  const std::scoped_lock lock(fills_mutex_);
  fills_wanted_ = on;
  return switch_fills();
}

CUptiResult StaleCopy::switch_fills() const {
  const bool on = fills_wanted_ || own_fills_ != 0;
  return (on ? cupti_.enable : cupti_.disable)(CUPTI_ACTIVITY_KIND_MEMSET);
}

void StaleCopy::context_destroyed(CUcontext context) noexcept {
  const std::scoped_lock lock(targets_mutex_);
  targets_.erase(context);
}

}  // namespace otel_gpu::cuda
