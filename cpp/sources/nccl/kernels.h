#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/ring.h"
#include "capture/source.h"
#include "capture/tracer.h"
#include "sources/nccl/group.h"

namespace otel_gpu::nccl {

// Joins what NCCL's plugin says of a collective to the kernel that tells when it ran.
class Kernels {
 public:
  // The CUDA source makes the one instance. It is told when the first communicator is made.
  Kernels(Tracer& tracer, std::function<void()> on_first_use);
  static Kernels* instance() noexcept { return instance_.load(std::memory_order_acquire); }

  // Each on the thread that makes the call.
  static void launching(std::uint32_t correlation, std::optional<Stream> stream) noexcept;
  static void captured_as(std::uint64_t node) noexcept;
  static void forget_last_launch() noexcept { last_launch_ = {}; }
  static Group& group() noexcept { return group_; }
  static bool just_launched() noexcept { return last_launch_.fresh; }
  [[nodiscard]] bool sees_launches() const noexcept { return tracer_.capturing(); }
  void communicator_made();
  void describe_last_launch(const Description& description) noexcept;
  void node_cloned(std::uint64_t original, std::uint64_t clone) noexcept;

  // Tracer thread only.
  void catch_up(Nanos reported_until);
  void complete(std::uint32_t correlation, std::uint64_t node, Names& names, Event& event);

 private:
  struct LastLaunch {
    std::uint64_t node = 0;
    std::uint32_t correlation = 0;
    bool fresh = false;
  };
  struct Note {
    LastLaunch launch;
    std::uint64_t cloned_from = 0;
    Nanos time = 0;
    Description description{};
  };
  using Notes = Ring<Note, 1 << 14>;

  static inline std::atomic<Kernels*> instance_{nullptr};
  static constinit thread_local LastLaunch last_launch_;
  static constinit thread_local Group group_;
  // Of the launch that is being captured, until its node is made.
  static constinit thread_local std::optional<Description> awaiting_node_;

  Tracer& tracer_;
  std::function<void()> on_first_use_;
  std::once_flag first_use_;
  std::atomic<Notes*> notes_{nullptr};
  std::unordered_map<std::uint32_t, Note> by_correlation_;
  std::unordered_map<std::uint64_t, Description> by_node_;
};

}  // namespace otel_gpu::nccl
