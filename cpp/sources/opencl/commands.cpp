// Notes each command that a program enqueues, and each call that waits for one.

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "sources/common/opencl_overlap.h"
#include "sources/opencl/dispatch.h"
#include "sources/opencl/opencl_source.h"

namespace otel_gpu::opencl {
namespace {

// A sub-device may be released before the tracer thread asks about it; a root device never is.
DeviceId root_device_of(Queue queue) {
  DeviceId root = nullptr;
  for (auto device = query<DeviceId>(kGetCommandQueueInfo, queue, kQueueDevice);
       device && *device != nullptr;
       device = query<DeviceId>(kGetDeviceInfo, root, kDeviceParentDevice)) {
    root = *device;
  }
  return root;
}

Command named(OperationType type, std::string_view name, Size bytes = 0) {
  Command command{.bytes = bytes, .type = type};
  std::ranges::copy(name, command.name.begin());
  return command;
}

Command copy(Direction direction, Size bytes) {
  return {.bytes = bytes, .type = OperationType::memcpy, .direction = direction};
}
Command upload(Size bytes) { return copy(Direction::host_to_device, bytes); }
Command download(Size bytes) { return copy(Direction::device_to_host, bytes); }
Command on_device(Size bytes) { return copy(Direction::device_to_device, bytes); }
Command fill(Size bytes) { return {.bytes = bytes, .type = OperationType::memset}; }
Command map(Size bytes) { return named(OperationType::map, "map", bytes); }
Command unmap() { return named(OperationType::map, "unmap"); }

Command run(Kernel kernel, Uint dimensions, Sizes global, Sizes local) {
  Command command{.type = OperationType::kernel};
  if (next(kGetKernelInfo)(kernel, kKernelFunctionName, command.name.size(), command.name.data(),
                           nullptr) != kSuccess) {
    command.long_name = new std::string(query_text(kGetKernelInfo, kernel, kKernelFunctionName));
  }
  for (Uint axis = 0; global != nullptr && local != nullptr && axis < 3; ++axis) {
    const Size block = axis < dimensions ? std::max<Size>(local[axis], 1) : 1;
    const Size items = axis < dimensions ? global[axis] : 1;
    command.shape.block[axis] = static_cast<std::uint32_t>(block);
    command.shape.grid[axis] = static_cast<std::uint32_t>((items + block - 1) / block);
  }
  return command;
}

Size volume(Sizes region) { return region[0] * region[1] * region[2]; }
Size image_bytes(Memory image, Sizes region) {
  return volume(region) * query<Size>(kGetImageInfo, image, kImageElementSize).value_or(0);
}

// Makes the call with an event of our own. `Describe` gets the arguments after the queue, and only
// once the driver has accepted them.
template <const auto& EnqueueSlot, auto Describe, class... Arguments>
auto traced(Queue queue, Arguments... arguments) {
  OpenClSource* source = OpenClSource::capturing();
  if (source == nullptr) return next(EnqueueSlot)(queue, arguments...);

  std::tuple ours(queue, arguments...);
  ClEvent event = nullptr;
  ClEvent* wanted = std::exchange(std::get<ClEvent*>(ours), &event);
  const Launch launch = note_launch();
  const auto result = [&] {
    const overlap::Enqueueing enqueueing;
    return std::apply(next(EnqueueSlot), ours);
  }();
  if (event == nullptr) return result;
  const Nanos returned = now();
  if (wanted != nullptr) {
    next(kRetainEvent)(event);
    *wanted = event;
  }

  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the tracer thread frees a long name.
  Command command = Describe(arguments...);
  command.launch = launch;
  command.returned = returned;
  command.event = event;
  command.queue = queue;
  command.device = root_device_of(queue);
  source->note(command);
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  return result;
}

template <const auto& EnqueueSlot, auto Describe>
void trace(Hooks& hooks) {
  hooks.set(EnqueueSlot, [](Queue queue, auto... arguments) {
    return traced<EnqueueSlot, Describe>(queue, arguments...);
  });
}

template <class Wait, class FindQueue>
Status timed_wait(std::string_view name, Wait wait, FindQueue find_queue) {
  OpenClSource* source = OpenClSource::capturing();
  if (source == nullptr) return wait();
  Command command = named(OperationType::sync, name);
  command.launch = note_launch();
  const Status status = [&] {
    const overlap::Enqueueing flushing;
    return wait();
  }();
  command.returned = now();
  // A user event has no queue, and so no device to wait for.
  Queue queue = status == kSuccess ? find_queue() : nullptr;
  if (queue != nullptr) {
    command.device = root_device_of(queue);
    source->note(command);
  }
  return status;
}

Status finish(Queue queue) {
  return timed_wait("sync stream", [&] { return next(kFinish)(queue); }, [&] { return queue; });
}

Status wait_for_events(Uint count, const ClEvent* events) {
  return timed_wait(
      "sync event", [&] { return next(kWaitForEvents)(count, events); },
      [&] { return query<Queue>(kGetEventInfo, events[0], kEventCommandQueue).value_or(nullptr); });
}

}  // namespace

void hook_commands(Hooks& hooks) {
  hooks.set(kFinish, finish);
  hooks.set(kWaitForEvents, wait_for_events);

  // clang-format off
  trace<kEnqueueNDRangeKernel, [](Kernel kernel, Uint dimensions, Sizes, Sizes global, Sizes local, auto...) { return run(kernel, dimensions, global, local); }>(hooks);
  trace<kEnqueueTask, [](Kernel kernel, auto...) { return run(kernel, 0, nullptr, nullptr); }>(hooks);

  trace<kEnqueueWriteBuffer, [](Memory, Uint, Size, Size bytes, auto...) { return upload(bytes); }>(hooks);
  trace<kEnqueueReadBuffer, [](Memory, Uint, Size, Size bytes, auto...) { return download(bytes); }>(hooks);
  trace<kEnqueueCopyBuffer, [](Memory, Memory, Size, Size, Size bytes, auto...) { return on_device(bytes); }>(hooks);
  trace<kEnqueueFillBuffer, [](Memory, const void*, Size, Size, Size bytes, auto...) { return fill(bytes); }>(hooks);
  trace<kEnqueueMapBuffer, [](Memory, Uint, Bits, Size, Size bytes, auto...) { return map(bytes); }>(hooks);
  trace<kEnqueueUnmapMemObject, [](auto...) { return unmap(); }>(hooks);

  trace<kEnqueueWriteBufferRect, [](Memory, Uint, Sizes, Sizes, Sizes region, auto...) { return upload(volume(region)); }>(hooks);
  trace<kEnqueueReadBufferRect, [](Memory, Uint, Sizes, Sizes, Sizes region, auto...) { return download(volume(region)); }>(hooks);
  trace<kEnqueueCopyBufferRect, [](Memory, Memory, Sizes, Sizes, Sizes region, auto...) { return on_device(volume(region)); }>(hooks);

  trace<kEnqueueWriteImage, [](Memory image, Uint, Sizes, Sizes region, auto...) { return upload(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueReadImage, [](Memory image, Uint, Sizes, Sizes region, auto...) { return download(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueCopyImage, [](Memory image, Memory, Sizes, Sizes, Sizes region, auto...) { return on_device(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueCopyImageToBuffer, [](Memory image, Memory, Sizes, Sizes region, auto...) { return on_device(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueCopyBufferToImage, [](Memory, Memory image, Size, Sizes, Sizes region, auto...) { return on_device(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueFillImage, [](Memory image, const void*, Sizes, Sizes region, auto...) { return fill(image_bytes(image, region)); }>(hooks);
  trace<kEnqueueMapImage, [](Memory image, Uint, Bits, Sizes, Sizes region, auto...) { return map(image_bytes(image, region)); }>(hooks);

  // Either side of a shared-memory copy may be anywhere.
  trace<kEnqueueSVMMemcpy, [](Uint, void*, const void*, Size bytes, auto...) { return copy(Direction::unknown, bytes); }>(hooks);
  trace<kEnqueueSVMMemFill, [](void*, const void*, Size, Size bytes, auto...) { return fill(bytes); }>(hooks);
  trace<kEnqueueSVMMap, [](Uint, Bits, void*, Size bytes, auto...) { return map(bytes); }>(hooks);
  trace<kEnqueueSVMUnmap, [](auto...) { return unmap(); }>(hooks);
  // clang-format on
}

}  // namespace otel_gpu::opencl
