#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "base/api.h"

namespace otel_gpu::recording {

enum class Signal : std::uint8_t { traces, metrics };

// One process's files in a recording, each made when it gets its first message. A file holds OTLP
// requests, each after its length, as the Collector's file exporter writes them.
class OTEL_GPU_API Writer : public std::enable_shared_from_this<Writer> {
 public:
  struct Files {
    std::string folder;
    std::string stem;
    std::string fix;  // Ends the warning, if they cannot be written.
    // A recording that is only a way to the endpoint comes in parts of this size, so that
    // `otel-gpu run` can remove those that it has sent. Its folder is not made again once it is
    // gone.
    std::size_t part_bytes = 0;
  };

  explicit Writer(Files files) : files_(std::move(files)) {}

  // Tells this process's files from all others'.
  static std::string own_stem();

  // Any thread. It waits for the disk.
  bool write(Signal signal, std::string_view request);
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  [[nodiscard]] std::string path(Signal signal) const;

  const Files files_;
  std::atomic<bool> failed_{false};
  std::mutex mutex_;
  std::array<std::size_t, 2> written_{};  // By signal.
};

}  // namespace otel_gpu::recording
