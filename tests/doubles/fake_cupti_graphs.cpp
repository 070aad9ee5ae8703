// The two faults with graphs that the real CUPTI 13.0 has, and that tests/gpu/test_graphs.py sets
// off.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include "fake_cupti.h"

namespace fake {
namespace {

// How many flushes there had been, if the thread's last recorded operation was a copy on the
// device.
thread_local std::optional<std::uint64_t> flushes_at_copy;
std::atomic<int> graph_launches{0};
std::atomic<int> driver_fills{0};
std::atomic<int> copy_switches{0};

[[noreturn]] void fail(const char* how) {
  static_cast<void>(std::fputs(how, stderr));
  std::abort();
}

}  // namespace

void note_recorded(const FakeOperation& operation) {
  if (operation.graph != 0) return;
  if (operation.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
      operation.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    flushes_at_copy.reset();
  } else if (operation.kind == CUPTI_ACTIVITY_KIND_MEMCPY &&
             operation.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD) {
    flushes_at_copy = state().flushes;
  }
}

void note_switch(CUpti_ActivityKind kind, bool on) {
  const bool of_copies = kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMSET;
  if (of_copies && state().kinds[kind] != on) ++copy_switches;
}

void check_graph_launch() {
  if (state().has_conditions) {
    if (++graph_launches != 1) fail("deadlock: two threads launch graphs\n");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    --graph_launches;
  }
  std::uint32_t version = 0;
  cuptiGetVersion(&version);
  const std::scoped_lock lock(state().mutex);
  if (version < 130202 && state().kinds[CUPTI_ACTIVITY_KIND_MEMCPY] &&
      flushes_at_copy.value_or(state().flushes) != state().flushes)
    fail("crash: a graph is launched after a copy and a flush\n");
}

}  // namespace fake

using namespace fake;

extern "C" {

void fake_instantiate_graph() {
  api_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
           [](std::uint32_t) {});
}

void fake_create_condition() {
  api_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphConditionalHandleCreate,
           [](std::uint32_t) { state().has_conditions = true; });
}

// For the fake driver.
void fake_driver_fill(std::uint32_t value, std::size_t bytes) {
  FakeOperation fill{};
  fill.kind = CUPTI_ACTIVITY_KIND_MEMSET;
  fill.start = fill.end = wall_now();
  fill.copy_kind = value;
  fill.bytes = bytes;
  ++driver_fills;
  fake_launch(&fill, 1);
}

int fake_copy_switches() { return copy_switches; }

int fake_driver_fills() { return driver_fills; }

}  // extern "C"
