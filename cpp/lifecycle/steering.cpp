#include "lifecycle/steering.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/descriptors.h"
#include "base/environment.h"

namespace otel_gpu {
namespace {

constexpr const char* kName = "otel-gpu-steering";
constexpr std::string_view kLink = "/memfd:otel-gpu-steering (deleted)";

// The newest of this process, or of the one that it was forked from.
Steering::Shared* latest = nullptr;
int descriptor = -1;
ino_t inode = 0;

// The program may have closed it, and another file may have that number now.
bool is_open() {
  struct stat file{};
  return descriptors::is_ours(descriptor) && fstat(descriptor, &file) == 0 && file.st_ino == inode;
}

Steering::Shared* create() {
  descriptor = descriptors::keep(memfd_create(kName, MFD_CLOEXEC));
  struct stat file{};
  if (fstat(descriptor, &file) == 0) inode = file.st_ino;
  fchmod(descriptor, S_IRUSR | S_IWUSR);
  constexpr std::size_t kSize = Steering::kMappedBytes;
  void* memory = ftruncate(descriptor, sizeof(Steering::Shared)) == 0
                     ? mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                     : MAP_FAILED;
  if (memory != MAP_FAILED) return static_cast<Steering::Shared*>(memory);
  Steering::close();
  return new Steering::Shared{};
}

std::uint64_t inherited_order() {
  if (latest != nullptr) return latest->order;
  const std::string path(environment("OTEL_GPU_STEERING"));
  std::array<char, kLink.size() + 2> link{};
  // That process may be gone, and another have its id.
  if (readlink(path.c_str(), link.data(), link.size() - 1) < 0 || link.data() != kLink) return 0;
  std::uint64_t order = 0;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool whole = read(file, &order, sizeof order) == sizeof order;
  close(file);
  return whole ? order : 0;
}

}  // namespace

Steering::Steering()
    : from_(environment_integer<Nanos>("OTEL_GPU_RUN_FROM").value_or(0)),
      until_(environment_integer<Nanos>("OTEL_GPU_RUN_UNTIL")
                 .value_or(std::numeric_limits<Nanos>::max())) {
  // Or an order for a forked child could reach its parent.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, close);
  close();
  // In this order, a command that has told our parent either finds us or is heard through it.
  shared_ = create();
  std::uint64_t none = 0;
  polled_ = inherited_order();
  shared_->order.compare_exchange_strong(none, polled_);
  latest = shared_;
  path_ = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
}

Steering::State Steering::poll() {
  const std::uint64_t order = shared_->order;
  const bool is_new = std::exchange(polled_, order) != order;
  const bool pause = (order & 1U) != 0;
  const Nanos time = wall_now();
  const Nanos last_edge = time >= until_ ? until_ : time >= from_ ? from_ : 0;
  if (std::cmp_greater(order, last_edge))
    return {.paused = pause, .just_resumed = is_new && !pause};
  return {.paused = time < from_ || time >= until_};
}

void Steering::acknowledge() { shared_->acknowledged = polled_; }

void Steering::answer(std::string_view totals, EndedStep step) {
  answered_ = shared_->question;
  if (totals.size() > kMappedBytes - sizeof(Shared)) return;
  shared_->answered = 0;
  std::ranges::copy(totals, reinterpret_cast<char*>(shared_ + 1));
  shared_->totals_size = totals.size();
  shared_->step_number = step.number;
  shared_->step_duration = step.duration;
  shared_->answered = answered_;
}

Nanos Steering::time_to_poll(Nanos at_most) const {
  const Nanos time = wall_now();
  return time >= until_ ? at_most : std::min(at_most, (time < from_ ? from_ : until_) - time);
}

void Steering::close() noexcept {
  if (is_open()) descriptors::close(descriptor);
  descriptor = -1;
}

}  // namespace otel_gpu
