#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/ring.h"
#include "capture/attach.h"
#include "capture/source.h"
#include "capture/tracer.h"

namespace otel_gpu {

// The source of one library's collectives, which are timed on the thread that calls them.
// `Library` gives the kName and kHeadline of its AttachRules.
template <class Library>
class HostCollectives : public Source {
 public:
  struct Call {
    Launch launch;
    Nanos end = 0;
    std::uint64_t bytes = 0;
    CollectiveKind kind = CollectiveKind::unknown;
    std::optional<Collective> collective{};
  };

  // Makes sure that there is a source, whether or not the tracer is started.
  static void attach() noexcept {
    attachment_.once(
        [] { attachment_.add_to_tracer(std::make_unique<Library>(Tracer::instance())); });
  }
  static void attach_if_started() noexcept {
    if (attachment_.is_due()) attach();
  }

  static Library* attached() noexcept { return attachment_.source(); }

  // Null unless calls are being traced now.
  static Library* capturing() noexcept {
    Library* source = attached();
    return source != nullptr && source->capturing_.load(std::memory_order_relaxed) ? source
                                                                                   : nullptr;
  }

  void note(const Call& call) noexcept {
    if (!calls_.push(call)) losses_.add(Loss::buffer_full);
  }

  void set_capturing(bool capturing) final { capturing_ = capturing; }

 protected:
  void report_calls(EventSink& sink) {
    calls_.drain([&](const Call& call) {
      const Name*& name = names_[index_of(call.kind)];
      if (name == nullptr) name = sink.names().collective(call.kind, library_, false);
      sink.add({.name = name,
                .device = host(),
                .start = call.launch.time,
                .end = call.end,
                .bytes = call.bytes,
                .collective =
                    call.collective ? std::make_shared<Collective>(*call.collective) : nullptr},
               call.launch);
    });
  }

  Losses& losses_;

 private:
  friend Library;
  HostCollectives(Tracer& tracer, std::string_view library)
      : losses_(tracer.losses()), library_(library), calls_(tracer.wakeup()) {}

  static inline constinit Attachment<Library> attachment_{{.vendor = Library::kName,
                                                           .headline = Library::kHeadline,
                                                           .others_wait = true,
                                                           .again_in_child = true}};

  std::string_view library_;
  std::atomic<bool> capturing_{false};
  Ring<Call, 1 << 15> calls_;
  std::array<const Name*, kCollectiveKinds.size()> names_{};
};

}  // namespace otel_gpu
