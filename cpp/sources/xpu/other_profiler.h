#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "sources/xpu/buffers.h"

namespace otel_gpu::xpu {

// The buffers of another profiler in the process, such as PyTorch's. PTI serves one tool, so we
// fill them as it would have.
class OtherProfiler {
 public:
  void set_callbacks(pti::RequestBuffer* request, pti::CompleteBuffer* complete) {
    flush();
    request_ = request;
    complete_ = complete;
    renew();
  }
  [[nodiscard]] bool has_callbacks() const { return request_ != nullptr; }

  // It always has a buffer out until it flushes: PyTorch reads no records otherwise.
  void add(const Record& record) {
    if (size_ - filled_ < record.bytes.size()) renew();
    if (size_ - filled_ < record.bytes.size()) return;
    std::ranges::copy(record.bytes, bytes_ + filled_);
    filled_ += record.bytes.size();
  }

  void flush() {
    if (bytes_ != nullptr) complete_(std::exchange(bytes_, nullptr), size_, filled_);
    size_ = filled_ = 0;
  }

 private:
  void renew() {
    flush();
    request_(&bytes_, &size_);
    if (bytes_ == nullptr) size_ = 0;
  }

  pti::RequestBuffer* request_ = nullptr;
  pti::CompleteBuffer* complete_ = nullptr;
  std::uint8_t* bytes_ = nullptr;
  std::size_t size_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace otel_gpu::xpu
