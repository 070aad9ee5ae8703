#include "recording/writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/clock.h"
#include "base/environment.h"
#include "base/finally.h"
#include "base/log.h"
#include "otlp/proto_writer.h"

namespace otel_gpu::recording {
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

std::string Writer::own_stem() {
  // The time tells apart the runs of a container, whose process ids repeat.
  std::string stem = host_name() + "-" + std::to_string(getpid()) + "-" +
                     std::to_string(wall_now() / kMillisecond);
  if (const std::string_view run = environment("OTEL_GPU_RUN_ID"); !run.empty())
    stem.append("-").append(run);
  return stem;
}

bool Writer::write(Signal signal, std::string_view request) {
  std::string message;
  otlp::ProtoWriter(message).raw(__builtin_bswap32(static_cast<std::uint32_t>(request.size())));
  message += request;

  const std::scoped_lock lock(mutex_);
  std::error_code error;
  if (files_.part_bytes == 0) std::filesystem::create_directories(files_.folder, error);
  if (!error) error.assign(append(path(signal), message), std::generic_category());
  if (!error) {
    written_.at(static_cast<std::size_t>(signal)) += message.size();
    return true;
  }
  failed_ = true;
  static std::atomic<bool> warned{false};
  if (!warned.exchange(true))
    warn("cannot record in " + files_.folder + " (" + error.message() + "); " + files_.fix);
  return false;
}

std::string Writer::path(Signal signal) const {
  std::string part;
  if (files_.part_bytes != 0) {
    part = std::to_string(written_.at(static_cast<std::size_t>(signal)) / files_.part_bytes);
    part.insert(0, "." + std::string(kPartDigits - std::min(part.size(), kPartDigits), '0'));
  }
  return files_.folder + "/" + files_.stem + part +
         (signal == Signal::traces ? ".traces.otlp" : ".metrics.otlp");
}

}  // namespace otel_gpu::recording
