#include "pytorch/operators.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/finally.h"
#include "lifecycle/capture_switch.h"
#include "model/sites.h"
#include "pytorch/forward_places.h"
#include "pytorch/places.h"
#include "pytorch/site_cache.h"
#include "pytorch/torch_library.h"

namespace nb = nanobind;

namespace otel_gpu::pytorch {
namespace {

constexpr std::size_t kMaxDepth = 256;
// Around a node, its hooks, and the sums of its results.
constexpr std::string_view kEvaluating = "autograd::engine::evaluate_function: ";
// Over half of all calls, and they launch nothing.
constexpr auto kViews = std::to_array<std::string_view>(
    {"aten::as_strided", "aten::t", "aten::transpose", "aten::view", "aten::_unsafe_view",
     "aten::expand", "aten::slice", "aten::select", "aten::unsqueeze", "aten::squeeze",
     "aten::permute", "aten::detach", "aten::resolve_conj", "aten::result_type"});

// An operator or a backward node that has started, and not ended.
struct Running {
  const torch::RecordFunction* record = nullptr;
  PythonFrame frame;
  const Place* place = nullptr;
  std::string_view node;
  std::size_t node_hash = 0;
  SiteId site = 0;
  bool is_node = false;
};

struct Thread {
  std::vector<Running> running;
  SiteCache sites;
};

thread_local Thread thread;

std::mutex switch_mutex;  // Guards these two, and changes of `following`.
bool wanted = false;
bool capture_is_on = false;

std::atomic<bool> following{false};
std::atomic<int> readers{0};  // Of Python's frames.
torch::CallbackHandle callback = 0;
ForwardPlaces* forward_places = nullptr;  // Null if we do not know where a node's number is.

std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  hash = (hash ^ more) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32U);
}

SiteId site_for(SiteCache& sites, std::string_view name, const Running& running) {
  const std::uint64_t hash = mix(mix(std::hash<std::string_view>()(name), running.node_hash * 3),
                                 reinterpret_cast<std::uintptr_t>(running.place));
  return sites.get(hash, [&] {
    const Place place = running.place != nullptr ? *running.place : Place{};
    return intern_site({.operation = std::string(name),
                        .node = std::string(running.node),
                        .module = place.module,
                        .file = place.file,
                        .function = place.function,
                        .line = static_cast<std::uint32_t>(place.line)});
  });
}

// Within a node, the forward pass's place says more than Python's, unless a module is run again.
const Place* place_within(const Running& outer, const PythonFrame& frame) {
  const Place* place = place_of(frame);
  const bool in_module = place != nullptr && !place->module.empty();
  return outer.node.empty() || outer.place == nullptr || in_module ? place : outer.place;
}

void start(const torch::RecordFunction& record) {
  const torch::Library& torch = torch::library();
  const std::string_view name = torch.name_of(&record);
  const bool is_node = record.scope == torch::kBackwardNode;
  const bool is_view = std::ranges::find(kViews, name) != kViews.end();
  const bool numbered = forward_places != nullptr && record.sequence >= 0;
  if (is_view && !numbered) return;
  Thread& self = thread;
  if (self.running.size() == kMaxDepth || torch.is_async(&record)) return;
  Running running = self.running.empty() ? Running{} : self.running.back();
  running.record = &record;
  running.is_node = is_node;

  const PythonFrame frame = PythonFrame::innermost();
  if (is_node || name.starts_with(kEvaluating)) {
    running.node = is_node ? name : name.substr(kEvaluating.size());
    running.node_hash = std::hash<std::string_view>()(running.node);
    running.place =
        numbered ? forward_places->get(record.forward_thread, record.sequence) : nullptr;
  } else {
    if (frame && frame != running.frame) running.place = place_within(running, frame);
    // Each operator is given the next node's number, so the last one to have it made that node.
    if (numbered) forward_places->set(torch.thread_id(), record.sequence, running.place);
  }
  if (is_view) return;
  running.frame = frame;
  running.site = site_for(self.sites, name, running);
  self.running.push_back(running);
  exchange_site(running.site);
}

torch::NoContext on_start(const torch::RecordFunction& record) noexcept {
  ++readers;
  const Finally leave([] { --readers; });
  try {
    if (following) start(record);
  } catch (const std::exception&) {  // Out of memory, so the launches get no site.
    exchange_site(0);
  }
  return nullptr;
}

void on_end(const torch::RecordFunction& record, torch::ObserverContext*) noexcept {
  std::vector<Running>& running = thread.running;
  const auto ended = std::ranges::find(running.rbegin(), running.rend(), &record, &Running::record);
  if (ended == running.rend()) return;
  // Only the node has a number, but what follows it in its evaluation belongs to the same place.
  if (const auto outer = std::next(ended); ended->is_node && outer != running.rend())
    outer->place = outer->node == ended->node ? ended->place : outer->place;
  // Any that started inside it have been left behind, as by a coroutine.
  running.erase(std::prev(ended.base()), running.end());
  exchange_site(running.empty() ? 0 : running.back().site);
}

// PyTorch calls us only while the adapter wants it and capture is on.
void set_and_apply(bool& flag, bool value) {
  const std::scoped_lock lock(switch_mutex);
  flag = value;
  const bool on = wanted && capture_is_on;
  if (following.exchange(on) != on)
    (on ? torch::library().enable_callback : torch::library().disable_callback)(callback);
}

void hook_operators(bool numbered_nodes) {
  const std::scoped_lock lock(switch_mutex);
  if (callback != 0) return;
  if (numbered_nodes) forward_places = new ForwardPlaces;
  torch::RecordFunctionCallback ours{.start = on_start, .end = on_end};
  ours.scopes[torch::kOperator] = ours.scopes[torch::kBackwardNode] = true;
  callback = torch::library().add_callback(ours);
  torch::library().disable_callback(callback);
}

}  // namespace

void define_operators(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, [] {
    readers = 0;
    std::construct_at(&switch_mutex);
  });
  lifecycle::CaptureSwitch::set_listener([](bool on) { set_and_apply(capture_is_on, on); });
  module.def("hook_operators", hook_operators);
  module.def("follow_operators",
             [](bool follow) { set_and_apply(wanted, follow && callback != 0); });
  module.def("reading_frames", [] { return readers != 0; });
}

}  // namespace otel_gpu::pytorch
