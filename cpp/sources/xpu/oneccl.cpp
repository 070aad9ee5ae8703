#include "sources/xpu/oneccl.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "sources/common/host_collectives.h"

namespace otel_gpu::xpu::oneccl {
namespace {

class OneCclSource final : public HostCollectives<OneCclSource> {
 public:
  static constexpr std::string_view kName = "oneCCL";
  static constexpr std::string_view kHeadline = "oneCCL is not traced";

  explicit OneCclSource(Tracer& tracer) : HostCollectives(tracer, collective_library::kOneccl) {}

  Nanos poll(EventSink& sink) override {
    const Nanos time = now();
    report_calls(sink);
    return time;
  }
  void abandon(EventSink& /*sink*/) override {}
};

// By how it starts, since a GPU's algorithms add their size: "allreduce_small".
std::optional<CollectiveKind> kind_of(std::string_view task) {
  using enum CollectiveKind;
  constexpr auto kTasks = std::to_array<std::pair<std::string_view, CollectiveKind>>(
      {{"allreduce", all_reduce},
       {"allgather", all_gather},
       {"alltoall", all_to_all},
       {"reduce_scatter", reduce_scatter},
       {"reduce", reduce},
       {"bcast", broadcast},
       {"broadcast", broadcast},
       {"barrier", barrier},
       {"send", send},
       {"recv", receive}});
  for (const auto& [start, kind] : kTasks) {
    if (task.starts_with(start)) return kind;
  }
  return std::nullopt;
}

OneCclSource* capturing() noexcept {
  OneCclSource::attach_if_started();
  return OneCclSource::capturing();
}

// A collective may be built from others, and only the outermost is the program's.
constinit thread_local unsigned depth = 0;
constinit thread_local unsigned call_depth = 0;  // Zero outside a collective.
constinit thread_local OneCclSource::Call call{};

}  // namespace

void begin(std::string_view task) noexcept {
  ++depth;
  const std::optional<CollectiveKind> kind = call_depth == 0 ? kind_of(task) : std::nullopt;
  if (!kind) return;
  call_depth = depth;
  call = {.launch = capturing() != nullptr ? note_launch() : Launch{}, .kind = *kind};
}

void annotate(std::string_view key, std::uint64_t value) noexcept {
  if (depth == call_depth && (key == "send_size" || key == "recv_size"))
    call.bytes = std::max(call.bytes, value);
}

void end() noexcept {
  if (depth == 0) return;
  if (depth-- != call_depth) return;
  call_depth = 0;
  call.end = now();
  if (call.launch.time == 0) return;
  if (OneCclSource* source = OneCclSource::attached()) source->note(call);
}

}  // namespace otel_gpu::xpu::oneccl
