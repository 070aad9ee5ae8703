#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace otel_gpu::descriptors {
namespace {

constexpr int kNumbers = 1 << 16;  // Pages that are never written cost no memory.

// By number, the identity of the file that was kept, or zero.
std::array<std::atomic<std::uint64_t>, kNumbers> kept;

std::atomic<std::uint64_t>* entry_of(int descriptor) noexcept {
  return descriptor >= 0 && descriptor < kNumbers ? &kept[static_cast<std::size_t>(descriptor)]
                                                  : nullptr;
}

std::uint64_t identity_of(int descriptor) noexcept {
  struct stat file{};
  return fstat(descriptor, &file) == 0 ? std::rotl<std::uint64_t>(file.st_dev, 32) ^ file.st_ino
                                       : 0;
}

// Within the process's limit, and within what select() can watch.
int lowest_number() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, FD_SETSIZE) / 4 * 3);
}

}  // namespace

void make_room() noexcept { descriptors::close(keep(eventfd(0, EFD_CLOEXEC))); }

int keep(int descriptor) noexcept {
  if (descriptor < 0) return descriptor;
  if (const int lowest = lowest_number(); descriptor < lowest) {
    if (const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest); moved >= 0) {
      ::close(descriptor);
      descriptor = moved;
    }
  }
  keep_in_place(descriptor);
  return descriptor;
}

void keep_in_place(int descriptor) noexcept {
  if (auto* entry = entry_of(descriptor)) *entry = identity_of(descriptor);
}

int close(int descriptor) {
  if (auto* entry = entry_of(descriptor); entry != nullptr && *entry != 0) *entry = 0;
  return ::close(descriptor);
}

bool is_ours(int descriptor) noexcept {
  const auto* entry = entry_of(descriptor);
  const std::uint64_t identity = entry != nullptr ? entry->load() : 0;
  // Native code may have closed it behind our back.
  return identity != 0 && identity == identity_of(descriptor);
}

std::vector<int> ours() {
  std::vector<int> found;
  for (int descriptor = 0; descriptor < kNumbers; ++descriptor) {
    if (is_ours(descriptor)) found.push_back(descriptor);
  }
  return found;
}

}  // namespace otel_gpu::descriptors
