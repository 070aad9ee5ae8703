#include "sources/cuda/buffers.h"

#include <algorithm>
#include <utility>

namespace otel_gpu::cuda {
namespace {

constexpr std::size_t kSpareBuffers = 64;
constexpr std::size_t kBacklog = 16;
constexpr std::size_t kMaxBacklog = 512;  // 64 MiB.

}  // namespace

Buffer& Buffers::give_out() {
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) spare_.push_back(std::make_unique<Buffer>());
  Buffer& buffer = *spare_.back();
  buffer.given_out = now();
  buffer.paused_since = paused_since_;
  held_.emplace(buffer.bytes.data(), std::move(spare_.back()));
  spare_.pop_back();
  return buffer;
}

void Buffers::set_paused(bool paused) {
  const std::scoped_lock lock(mutex_);
  if (paused) {
    if (paused_since_ == 0) paused_since_ = now();
    return;
  }
  paused_since_ = 0;
  for (const auto& [bytes, buffer] : held_) buffer->paused_since = 0;
}

Buffers::Outcome Buffers::complete(const std::uint8_t* bytes, std::size_t filled,
                                   const std::function<void(const Buffer&)>& on_drop) {
  std::unique_lock lock(mutex_);
  auto held = held_.extract(bytes);
  if (held.empty()) return Outcome::not_ours;
  if (completed_.size() >= kMaxBacklog) {
    lock.unlock();
    on_drop(*held.mapped());
    return Outcome::backlog;
  }
  held.mapped()->filled = filled;
  completed_.push_back(std::move(held.mapped()));
  return completed_.size() >= kBacklog ? Outcome::backlog : Outcome::queued;
}

Buffers::List Buffers::take_completed() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(completed_, {});
}

void Buffers::recycle(List buffers) {
  buffers.resize(std::min(buffers.size(), kSpareBuffers));
  for (const auto& buffer : buffers) buffer->bytes.fill(0);
  const std::scoped_lock lock(mutex_);
  for (auto& buffer : buffers) {
    if (spare_.size() < kSpareBuffers) spare_.push_back(std::move(buffer));
  }
}

Nanos Buffers::held_since(Nanos otherwise) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, buffer] : held_) {
    if (!buffer->only_paused()) otherwise = std::min(otherwise, buffer->given_out);
  }
  return otherwise;
}

void Buffers::inspect_held(Nanos time, const std::function<void(const Buffer&)>& read) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, buffer] : held_) {
    if (buffer->given_out < time) read(*buffer);
  }
}

bool Buffers::all_back() {
  const std::scoped_lock lock(mutex_);
  return held_.empty();
}

}  // namespace otel_gpu::cuda
