#include "recording/disk.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/descriptors.h"
#include "base/finally.h"

namespace otel_gpu::recording::disk {
namespace {

// Spans leave a tenth of a small disk free, and this much of a large one.
constexpr std::uint64_t kLeftBySpans = 2ULL << 30U, kLeftBySpansIsOneIn = 10;
// Totals go on for longer, as they then take the same small space over and over.
constexpr std::uint64_t kLeftByTotals = 16ULL << 20U, kLeftByTotalsIsOneIn = 100;

}  // namespace

int make_folder(const std::string& path) {
  const auto make = [](const std::string& one) {
    return mkdir(one.c_str(), S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
  };
  if (const int error = make(path); error != ENOENT) return error;
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string above = path.substr(0, end);
    if (const int error = exists(above) ? 0 : make(above)) return error;
  }
  return make(path);
}

// The file is opened each time, since the program may close every descriptor.
int append(const std::string& path, std::string_view bytes) {
  const int file = descriptors::keep(
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file < 0) return errno;
  const Finally closing([file] { descriptors::close(file); });
  const off_t size = lseek(file, 0, SEEK_END);
  // The kernel would answer with SIGXFSZ.
  int error = static_cast<std::uint64_t>(size) + bytes.size() > largest_file() ? EFBIG : 0;
  while (error == 0 && !bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    if (written < 0 && errno != EINTR) error = errno;
  }
  if (error == 0) return 0;
  // Half a message would hide every later one.
  return (size == 0 ? unlink(path.c_str()) : ftruncate(file, size)) == 0 ? error : errno;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Room room_after(const std::string& folder, std::uint64_t bytes) {
  struct statvfs disk{};
  // Some network and FUSE file systems tell no size.
  if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return Room::plenty;
  const std::uint64_t size = disk.f_blocks * disk.f_frsize;
  const std::uint64_t free = disk.f_bavail * disk.f_frsize;
  if (free >= bytes + std::min(kLeftBySpans, size / kLeftBySpansIsOneIn)) return Room::plenty;
  if (free >= bytes + std::min(kLeftByTotals, size / kLeftByTotalsIsOneIn))
    return Room::only_for_totals;
  return Room::none;
}

std::uint64_t largest_file() {
  rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

}  // namespace otel_gpu::recording::disk
