#include "sources/opencl/opencl_source.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/text.h"
#include "capture/attach.h"
#include "sources/common/known_devices.h"
#include "sources/common/opencl_overlap.h"
#include "sources/opencl/dispatch.h"

namespace otel_gpu::opencl {
namespace {

constexpr std::size_t kMaxPending = 1 << 18;  // 64 MiB.

constinit Attachment<OpenClSource> attachment({.vendor = "OpenCL",
                                               .headline = "OpenCL is not traced",
                                               .others_wait = true,
                                               .again_in_child = true});

// Zero is a driver's way to say that it has none, and larger ones would overflow.
bool is_time(Nanos time) { return time > 0 && time < std::numeric_limits<Nanos>::max() / 2; }

template <class Item, class List>
std::vector<Item> list_all(List list) {
  Uint count = 0;
  list(0, nullptr, &count);
  std::vector<Item> items(count);
  if (count != 0) list(count, items.data(), nullptr);
  return items;
}

// AMD's OpenCL gives no UUID, or another than HIP's.
std::optional<Device> describe_as_rocm_does(DeviceId id) {
  const auto topology = query<TopologyAmd>(kGetDeviceInfo, id, kDeviceTopologyAmd);
  const auto describe_gpu_at = overlap::with(PciVendor::amd).describe_gpu_at.load();
  if (!topology || describe_gpu_at == nullptr) return std::nullopt;
  return describe_gpu_at(Uint{topology->bus} << 8U | Uint{topology->device} << 3U |
                         topology->function);
}

Device describe(DeviceId id) {
  const auto vendor = query<PciVendor>(kGetDeviceInfo, id, kDeviceVendorId);
  if (auto device = vendor == PciVendor::amd ? describe_as_rocm_does(id) : std::nullopt)
    return *device;
  Device device{.id = "opencl",
                .name = exportable(query_text(kGetDeviceInfo, id, kDeviceName), 256),
                .occupancy = {}};
  const auto platforms = list_all<PlatformId>(next(kGetPlatformIDs));
  for (std::size_t platform = 0; platform < platforms.size(); ++platform) {
    const auto ids = list_all<DeviceId>(
        std::bind_front(next(kGetDeviceIDs), platforms[platform], kDeviceTypeAll));
    const auto found = std::ranges::find(ids, id);
    if (found == ids.end()) continue;
    device.index = static_cast<std::uint32_t>(found - ids.begin());
    device.id += "-" + std::to_string(platform) + "-" + std::to_string(device.index);
  }
  using Uuid = std::array<std::uint8_t, 16>;
  if (auto uuid = query<Uuid>(kGetDeviceInfo, id, kDeviceUuidKhr); uuid && *uuid != Uuid{}) {
    if (vendor == PciVendor::intel) uuid->back() = 0;  // The tile. Telemetry knows only the card.
    device.id = (vendor == PciVendor::nvidia ? "GPU-" : "") + format_uuid(uuid->data());
  }
  return device;
}

const Name* name_of(const Command& command, Names& names) {
  switch (command.type) {
    case OperationType::kernel:
      return names.kernel(command.long_name != nullptr ? command.long_name->c_str()
                                                       : command.name.data());
    case OperationType::memcpy:
      return names.copy(command.direction);
    case OperationType::memset:
      return names.fill();
    default:
      return names.other(command.type, command.name.data());
  }
}

}  // namespace

bool OpenClSource::attach() noexcept {
  if (attachment.is_due())
    attachment.once(
        [] { attachment.add_to_tracer(std::make_unique<OpenClSource>(Tracer::instance())); });
  return attachment.source() != nullptr;
}

OpenClSource* OpenClSource::capturing() noexcept {
  OpenClSource* source = attachment.source();
  return source != nullptr && source->capturing_.load(std::memory_order_relaxed) ? source : nullptr;
}

void OpenClSource::note(const Command& command) noexcept {
  if (!commands_.push(command)) release(command, Loss::buffer_full);
}

Nanos OpenClSource::poll(EventSink& sink) {
  Nanos reported_until = now();
  std::erase_if(pending_, [&](const Command& command) { return report(command, sink); });
  commands_.drain([&](const Command& command) {
    if (report(command, sink)) return;
    if (pending_.size() < kMaxPending) {
      pending_.push_back(command);
    } else {
      release(command, Loss::buffer_full);
    }
  });
  for (const Command& command : pending_)
    reported_until = std::min(reported_until, command.launch.time);
  return reported_until;
}

void OpenClSource::abandon(EventSink& /*sink*/) {
  for (const Command& command : std::exchange(pending_, {})) release(command, Loss::unfinished);
}

bool OpenClSource::report(const Command& command, EventSink& sink) {
  DeviceState& state = state_of(command.device);
  Event event{.device = state.device,
              .start = command.launch.time,
              .end = command.returned,
              .bytes = command.bytes,
              .shape = command.shape};
  if (command.event != nullptr) {
    const Status status = query<Status>(kGetEventInfo, command.event, kEventCommandExecutionStatus)
                              .value_or(kInvalidValue);
    if (status > kComplete) return false;
    const auto time = [&](Uint what) {
      return query<Nanos>(kGetEventProfilingInfo, command.event, what).value_or(0);
    };
    const Nanos queued = time(kProfilingCommandQueued);
    const Nanos start = time(kProfilingCommandStart);
    const Nanos end = time(kProfilingCommandEnd);
    if (status != kComplete || !is_time(queued) || !is_time(start) || !is_time(end)) {
      release(command, status != kComplete ? Loss::unfinished : Loss::invalid_time);
      return true;
    }
    // Drivers have clocks of their own, but each command was queued during its call. Moving the
    // offset no more than that demands follows drift, and keeps commands in order.
    const Nanos least = command.launch.time - queued;
    state.clock_offset =
        std::clamp(state.clock_offset.value_or(least), least, command.returned - queued);
    event.start = start + *state.clock_offset;
    event.end = end + *state.clock_offset;
    event.stream = streams_.try_emplace(command.queue, streams_.size()).first->second;
  }
  event.name = name_of(command, sink.names());
  sink.add(event, command.launch);
  release(command, std::nullopt);
  return true;
}

void OpenClSource::release(const Command& command, std::optional<Loss> loss) noexcept {
  if (loss) tracer_.losses().add(*loss);
  if (command.event != nullptr) next(kReleaseEvent)(command.event);
  delete command.long_name;
}

OpenClSource::DeviceState& OpenClSource::state_of(DeviceId device) {
  auto found = devices_.find(device);
  if (found == devices_.end()) {
    found = devices_
                .emplace(device,
                         DeviceState{.device = known_device(describe(device)), .clock_offset = {}})
                .first;
  }
  return found->second;
}

}  // namespace otel_gpu::opencl
