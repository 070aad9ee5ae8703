#include "sources/nccl/kernels.h"

#include <memory>
#include <utility>

namespace otel_gpu::nccl {
namespace {

constexpr Nanos kKeepUnmatched = 60 * kSecond;

}  // namespace

constinit thread_local Kernels::LastLaunch Kernels::last_launch_;
constinit thread_local Group Kernels::group_;
constinit thread_local std::optional<Description> Kernels::awaiting_node_;

Kernels::Kernels(Tracer& tracer, std::function<void()> on_first_use)
    : tracer_(tracer), on_first_use_(std::move(on_first_use)) {
  instance_ = this;
}

void Kernels::launching(std::uint32_t correlation, std::optional<Stream> stream) noexcept {
  last_launch_ = {.correlation = correlation, .fresh = true};
  awaiting_node_.reset();
  const std::optional<Description> unannounced = group_.launching(stream);
  if (!unannounced) return;
  if (group_.captured()) {
    awaiting_node_ = unannounced;
  } else if (Kernels* kernels = instance()) {
    kernels->describe_last_launch(*unannounced);
  }
}

void Kernels::captured_as(std::uint64_t node) noexcept {
  last_launch_.node = node;
  const std::optional<Description> description = std::exchange(awaiting_node_, std::nullopt);
  if (Kernels* kernels = instance(); kernels != nullptr && description)
    kernels->describe_last_launch(*description);
}

void Kernels::communicator_made() {
  std::call_once(first_use_, [&] {
    notes_ = new Notes(tracer_.wakeup());
    on_first_use_();
  });
}

// If the ring is full, the collective is still reported from its kernel's name.
void Kernels::describe_last_launch(const Description& description) noexcept {
  Notes* notes = notes_.load(std::memory_order_acquire);
  const LastLaunch launch = std::exchange(last_launch_, {});
  if (notes == nullptr || !launch.fresh) return;
  static_cast<void>(notes->push({.launch = launch, .time = now(), .description = description}));
}

void Kernels::node_cloned(std::uint64_t original, std::uint64_t clone) noexcept {
  if (Notes* notes = notes_.load(std::memory_order_acquire)) {
    static_cast<void>(notes->push({.launch = {.node = clone}, .cloned_from = original}));
  }
}

void Kernels::catch_up(Nanos reported_until) {
  Notes* notes = notes_;
  if (notes == nullptr) return;
  std::erase_if(by_correlation_, [&](const auto& item) {
    return item.second.time < reported_until - kKeepUnmatched;
  });
  notes->drain([&](const Note& note) {
    if (note.launch.node == 0) {
      by_correlation_.insert_or_assign(note.launch.correlation, note);
    } else if (note.cloned_from == 0) {
      by_node_.insert_or_assign(note.launch.node, note.description);
    } else if (const auto original = by_node_.find(note.cloned_from); original != by_node_.end()) {
      by_node_.insert_or_assign(note.launch.node, Description(original->second));
    }
  });
}

void Kernels::complete(std::uint32_t correlation, std::uint64_t node, Names& names, Event& event) {
  Description description;
  if (const auto replayed = by_node_.find(node); replayed != by_node_.end()) {
    description = replayed->second;
  } else if (const auto launched = by_correlation_.extract(correlation)) {
    description = launched.mapped().description;
  } else {
    return;
  }
  event.name = names.collective(description.kind, collective_library::kNccl, true);
  event.bytes = description.bytes;
  event.collective = std::make_shared<Collective>(description.collective);
}

}  // namespace otel_gpu::nccl
