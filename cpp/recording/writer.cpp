#include "recording/writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/clock.h"
#include "base/environment.h"
#include "base/finally.h"
#include "base/log.h"
#include "lifecycle/resource.h"
#include "otlp/proto_writer.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr std::size_t kPartDigits = 6;  // So that the parts' names sort in order.

// Opened each time, since the program may close every descriptor. Returns errno, or zero.
int append(const std::string& path, std::string_view bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  const Finally closing([file] { close(file); });
  const off_t size = lseek(file, 0, SEEK_END);
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0) {
      const int error = errno;
      // Half a message would hide every later one.
      return ftruncate(file, size) == 0 ? error : errno;
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return 0;
}

}  // namespace

RecordingFile::RecordingFile(const std::string& stem, std::string_view signal)
    : folder_(environment("OTEL_GPU_RUN_FOLDER")),
      stem_(stem),
      signal_(signal),
      part_bytes_(environment_integer<std::size_t>("OTEL_GPU_RUN_PART_BYTES").value_or(0)) {}

std::string RecordingFile::make_stem() {
  return host_name() + "-" + std::to_string(getpid()) + "-" +
         std::to_string(wall_now() / kMillisecond) + "-" +
         std::string(environment("OTEL_GPU_RUN_ID")) + "-native";
}

bool RecordingFile::write(std::string_view request) {
  std::string message;
  otlp::ProtoWriter(message).raw(__builtin_bswap32(static_cast<std::uint32_t>(request.size())));
  message += request;
  const int error = append(path(), message);
  if (error == 0) written_ += message.size();
  static std::atomic<bool> warned{false};
  if (error != 0 && !warned.exchange(true)) {
    warn("cannot record in " + folder_ + " (" + std::strerror(error) +
         "); give otel-gpu run -o a writable folder with room");
  }
  return error == 0;
}

std::string RecordingFile::path() const {
  std::string part;
  if (part_bytes_ != 0) {
    part = std::to_string(written_ / part_bytes_);
    part.insert(0, "." + std::string(kPartDigits - std::min(part.size(), kPartDigits), '0'));
  }
  return folder_ + "/" + stem_ + part + "." + signal_ + ".otlp";
}

}  // namespace otel_gpu::lifecycle
