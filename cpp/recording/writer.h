#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace otel_gpu::lifecycle {

// One signal's file in the folder of `otel-gpu run`, made when it gets its first message.
class RecordingFile {
 public:
  // `stem` is the same for a process's files.
  RecordingFile(const std::string& stem, std::string_view signal);

  static std::string make_stem();
  bool write(std::string_view request);

 private:
  [[nodiscard]] std::string path() const;

  std::string folder_;
  std::string stem_;
  std::string signal_;
  // Not zero where the folder is only a way to the endpoint: `run` removes the parts that it sent.
  std::size_t part_bytes_;
  std::size_t written_ = 0;
};

}  // namespace otel_gpu::lifecycle
