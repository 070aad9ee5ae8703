#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/event.h"

namespace otel_gpu {

// Gives each operation's name a stable address, so that counting compares pointers, not strings.
// For the tracer thread only. A kernel's name lasts until forget_kernels(), and others for good.
class Names {
 public:
  Names();

  const Name* kernel(const char* symbol);
  [[nodiscard]] const Name* copy(Direction direction) const { return copies_[index_of(direction)]; }
  [[nodiscard]] const Name* fill() const { return fill_; }
  const Name* allocation(bool freed);
  const Name* module_load();
  const Name* other(OperationType type, std::string_view text);
  // `library` must be static. A collective that is not on the device is timed on the host.
  const Name* collective(CollectiveKind kind, std::string_view library, bool on_device);
  const Name* fault(Fault fault);
  const Name* migration(Direction direction, Trigger trigger);

  // A program that compiles kernels for ever must not grow us for ever. So when the table is nearly
  // full, its owner lets go of every kernel's name, and it starts afresh.
  [[nodiscard]] bool nearly_full() const;
  void forget_kernels();
  // Changes with each forget_kernels(), for a source that caches names.
  [[nodiscard]] std::uint32_t generation() const { return generation_; }

 private:
  using Entry = std::pair<const std::string, Name>;

  struct Recent {
    const char* address = nullptr;
    const Entry* entry = nullptr;
  };

  const Entry& intern_kernel(std::string symbol);
  const Name* intern(Label label);

  std::vector<Recent> recent_{1024};  // By address. Its size is a power of two.
  std::unordered_map<std::string, Name> kernels_;
  std::unordered_map<std::string, std::pair<Label, Name>> labels_;
  std::string key_;
  std::array<const Name*, kDirections.size()> copies_{};
  const Name* fill_;
  std::size_t kernel_bytes_ = 0;
  std::uint32_t generation_ = 0;
};

}  // namespace otel_gpu
