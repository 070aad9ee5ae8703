#include "sources/rocm/hip_calls.h"

#include <algorithm>
#include <atomic>

#include "base/log.h"
#include "model/options.h"
#include "sources/rocm/arguments.h"
#include "sources/rocm/paging.h"
#include "sources/rocm/rocm_source.h"

namespace otel_gpu::rocm {
namespace {

using ReadCall = HipCall (*)(const void* payload);

struct Function {
  std::string_view name;
  std::string_view wait;  // Its span's name, if it is a wait.
  ReadCall read;          // Null if it launches nothing.
};

HipCall copy(Direction direction, std::size_t bytes) {
  return {.intent = {.type = OperationType::memcpy, .direction = direction, .bytes = bytes}};
}

template <Direction Way>
HipCall read_copy(const void* payload) {
  return copy(Way, arguments_in<HipCopy>(payload).bytes);
}

HipCall read_copy_of_kind(const void* payload) {
  const auto& call = arguments_in<HipCopy>(payload);
  static_assert(kHostToHost == 0 && kHostToDevice == 1 && kDeviceToHost == 2 &&
                kDeviceToDevice == 3);
  constexpr std::array kWays{Direction::host_to_host, Direction::host_to_device,
                             Direction::device_to_host, Direction::device_to_device};
  return copy(call.kind < kWays.size() ? kWays[call.kind] : Direction::unknown, call.bytes);
}

HipCall read_peer_copy(const void* payload) {
  const auto& call = arguments_in<HipPeerCopy>(payload);
  const bool same = call.from_device == call.to_device;
  return copy(same ? Direction::device_to_device : Direction::peer_to_peer, call.bytes);
}

template <std::size_t Width>
HipCall read_fill(const void* payload) {
  return {.intent = {.type = OperationType::memset,
                     .bytes = Width * arguments_in<HipFill>(payload).count}};
}

HipCall read_graph(const void* payload) {
  return {.intent = {.graph = arguments_in<const void*>(payload)}};
}

HipCall read_launch(const void* payload) {
  return {.launches_kernel = true, .stream = arguments_in<HipLaunch>(payload).stream};
}

Function classify(std::string_view full_name) {
  std::string_view name = full_name;
  for (const std::string_view variant : {"_spt", "Async", "WithStream"}) {
    if (name.ends_with(variant)) name.remove_suffix(variant.size());
  }
  constexpr auto kKnown = std::to_array<Function>({
      {"hipDeviceSynchronize", "sync device", nullptr},
      {"hipCtxSynchronize", "sync device", nullptr},
      {"hipStreamSynchronize", "sync stream", nullptr},
      {"hipEventSynchronize", "sync event", nullptr},
      {"hipMemcpy", {}, read_copy_of_kind},
      {"hipMemcpyHtoD", {}, read_copy<Direction::host_to_device>},
      {"hipMemcpyDtoH", {}, read_copy<Direction::device_to_host>},
      {"hipMemcpyDtoD", {}, read_copy<Direction::device_to_device>},
      {"hipMemcpyPeer", {}, read_peer_copy},
      {"hipMemset", {}, read_fill<1>},
      {"hipMemsetD8", {}, read_fill<1>},
      {"hipMemsetD16", {}, read_fill<2>},
      {"hipMemsetD32", {}, read_fill<4>},
      {"hipGraphLaunch", {}, read_graph},
      {"hipLaunchKernel", {}, read_launch},
      {"hipExtLaunchKernel", {}, read_launch},
  });
  if (const auto* known = std::ranges::find(kKnown, name, &Function::name); known != kKnown.end())
    return {full_name, known->wait, known->read};
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  if (name.starts_with("hipGraph")) return {full_name, {}, nullptr};
  if (has("Launch"))
    return {full_name, {}, [](const void*) { return HipCall{.launches_kernel = true}; }};
  if (has("Memcpy") || has("Memset")) return {full_name, {}, [](const void*) { return HipCall{}; }};
  return {full_name, {}, nullptr};
}

const std::vector<Function>* functions = nullptr;  // By operation.

constinit thread_local struct {
  unsigned depth = 0;
  HipCall call{};
} launching;

void on_call(const Callback& callback) noexcept {
  const Function& function = (*functions)[static_cast<std::size_t>(callback.operation)];
  const bool waits = !function.wait.empty();
  if (callback.phase == Phase::enter) {
    if (function.read != nullptr && launching.depth++ == 0)
      launching.call = function.read(callback.payload);
    if (waits || options().host_calls) callback.kept = static_cast<std::uint64_t>(now());
    return;
  }
  if (function.read != nullptr) --launching.depth;
  RocmSource* source = attachment.source();
  if (source == nullptr || callback.kept == 0) return;
  const Launch launch = note_launch(Purpose::other, static_cast<Nanos>(callback.kept));
  const Nanos end = now();
  if (waits) source->note(HostCall{launch, end, OperationType::sync, function.wait});
  if (options().host_calls) source->note(HostCall{launch, end, OperationType::call, function.name});
}

void on_managed_allocation(const Callback& callback) noexcept {
  static std::atomic<bool> warned{false};
  if (callback.phase != Phase::exit || attachment.source() == nullptr || xnack_enabled()) return;
  if (warned.exchange(true)) return;
  warn(
      "managed memory is used without HSA_XNACK=1, so no page faults or migrations are counted; "
      "set it before the program starts");
}

}  // namespace

void watch_hip_calls(const Sdk& sdk, Handle context) {
  auto* all = new std::vector<Function>;
  functions = all;
  std::vector<Operation> wanted;
  for (const std::string_view name : sdk.names(Domain::hip)) {
    const Function function = classify(name);
    const bool timed = options().host_calls && !name.empty();
    if (timed || function.read != nullptr || !function.wait.empty())
      wanted.push_back(static_cast<Operation>(all->size()));
    all->push_back(function);
  }
  if (!wanted.empty()) sdk.subscribe(context, Domain::hip, wanted, on_call);
}

void watch_managed_memory(const Sdk& sdk, Handle context) {
  const std::vector<std::string_view> names = sdk.names(Domain::hip);
  const auto found = std::ranges::find(names, "hipMallocManaged");
  if (found == names.end()) return;
  sdk.subscribe(context, Domain::hip, std::array{static_cast<Operation>(found - names.begin())},
                on_managed_allocation);
}

HipCall* current_hip_call() noexcept { return launching.depth != 0 ? &launching.call : nullptr; }

}  // namespace otel_gpu::rocm
