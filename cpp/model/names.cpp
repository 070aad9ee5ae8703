#include "model/names.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "model/kernel_category.h"
#include "model/kernel_name.h"

namespace otel_gpu {
namespace {

constexpr std::size_t kMaxLabelBytes = 128;
constexpr std::size_t kMaxFullNameBytes = 1024;  // Tempo cuts attributes at 2,048.
constexpr std::size_t kMaxTableBytes = 64 << 20;
// The rest is for the names that come before the round ends.
constexpr std::size_t kNearlyFullBytes = kMaxTableBytes / 4 * 3;
constexpr std::size_t kBytesPerEntry = 256;

// Counts up, and is never the same for two labels.
std::uint32_t new_label_number() {
  static std::atomic<std::uint32_t> last{0};
  return ++last;
}

}  // namespace

const Device* host() {
  static const Device* const device = new Device{};
  return device;
}

Names::Names() : fill_(other(OperationType::memset, "memset")) {
  for (std::size_t direction = 0; direction < kDirections.size(); ++direction) {
    copies_[direction] = intern({.text = "memcpy " + std::string(kDirections[direction]),
                                 .type = OperationType::memcpy,
                                 .direction = static_cast<Direction>(direction)});
  }
}

const Name* Names::kernel(const char* symbol) {
  if (symbol == nullptr || *symbol == '\0') symbol = "unnamed";
  if (recent_.size() < 8 * kernels_.size()) recent_.assign(4 * recent_.size(), {});
  // Vendors reuse one string for a kernel, but may reuse its address too once it is unloaded.
  Recent& recent = recent_[(reinterpret_cast<std::uintptr_t>(symbol) >> 4U) & (recent_.size() - 1)];
  if (recent.address != symbol || std::strcmp(recent.entry->first.c_str(), symbol) != 0) {
    recent = {.address = symbol, .entry = &intern_kernel(symbol)};
  }
  return &recent.entry->second;
}

const Name* Names::other(OperationType type, std::string_view text) {
  using enum OperationType;
  const bool on_host = type == sync || type == allocation || type == module_load || type == call;
  return intern({.text = std::string(text), .type = type, .on_device = !on_host});
}

const Name* Names::allocation(bool freed) {
  return other(OperationType::allocation, freed ? "free" : "allocate");
}

const Name* Names::module_load() { return other(OperationType::module_load, "load module"); }

const Name* Names::collective(CollectiveKind kind, std::string_view library, bool on_device) {
  return intern({.text = std::string(kCollectiveKinds[index_of(kind)]),
                 .type = OperationType::collective,
                 .on_device = on_device,
                 .collective = kind,
                 .qualifier = library});
}

const Name* Names::fault(Fault fault) {
  const std::string_view side = kFaults[index_of(fault)];
  return intern(
      {.text = fault == Fault::thrashing ? "thrashing" : std::string(side) + " page faults",
       .type = OperationType::page_fault,
       .on_device = false,
       .qualifier = fault == Fault::thrashing ? "" : side});
}

const Name* Names::migration(Direction direction, Trigger trigger) {
  return intern({.text = "migration " + std::string(kDirections[index_of(direction)]),
                 .type = OperationType::migration,
                 .on_device = false,
                 .direction = direction,
                 .qualifier = kTriggers[index_of(trigger)]});
}

bool Names::nearly_full() const { return kernel_bytes_ > kNearlyFullBytes; }

void Names::forget_kernels() {
  std::ranges::fill(recent_, Recent{});
  kernels_.clear();
  std::erase_if(labels_,
                [](const auto& item) { return item.second.first.type == OperationType::kernel; });
  kernel_bytes_ = 0;
  ++generation_;
}

const Names::Entry& Names::intern_kernel(std::string symbol) {
  if (kernel_bytes_ > kMaxTableBytes && !kernels_.contains(symbol)) symbol = kOther;
  const auto [entry, added] = kernels_.try_emplace(std::move(symbol));
  if (added) {
    const std::string demangled = demangle(entry->first);
    const std::string text = shorten(demangled);
    const auto kind = collective_in(text);
    const Name* named = kind ? collective(*kind, collective_library::kNccl, true)
                             : intern({.text = exportable(text, kMaxLabelBytes),
                                       .qualifier = category_of(text, demangled)});
    entry->second = {.label = named->label, .full = exportable(demangled, kMaxFullNameBytes)};
    kernel_bytes_ += entry->first.size() + entry->second.full.size() + kBytesPerEntry;
  }
  return *entry;
}

const Name* Names::intern(Label label) {
  key_.assign(1, static_cast<char>(label.type))
      .append(label.text)
      .append(1, '\0')
      .append(label.qualifier);
  const auto [found, added] = labels_.try_emplace(key_);
  auto& [kept, name] = found->second;
  if (added) {
    kept = std::move(label);
    kept.number = new_label_number();
    name.label = &kept;
  }
  return &name;
}

}  // namespace otel_gpu
