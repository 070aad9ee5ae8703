#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/api.h"
#include "capture/tasks.h"
#include "model/parent.h"
#include "model/schema.h"

// Stretches of a thread's time that the program has named: NVTX, ROCTx and ITT ranges, steps and
// phases. These calls work before any GPU runtime has started. They take no lock and allocate
// nothing, except for a thread's first push or start.
namespace otel_gpu::ranges {

// A `domain` is a name that is never freed, and is compared by address. Null is the default one.
// Each has its own nesting, and so has each task.
void push(const char* domain, std::string_view name) noexcept;
void pop(const char* domain) noexcept;

// These may overlap, and end on any thread. They cover the launches of the task that starts them.
RangeId start(const char* domain, std::string_view name) noexcept;
void end(RangeId range) noexcept;

// The calling thread's innermost range inside `around`, or else the step or phase of `around`.
RangeId innermost(const Parent& around) noexcept;

// The ranges that it has left open on the calling thread cover no more launches.
OTEL_GPU_API void task_ended(Task task) noexcept;

// Steps and phases cover the launches for which the ParentReader gives what these return, and may
// be started from within it. With no span in `around`, a step is the root of `around.trace`.
OTEL_GPU_API Parent start_step(const Parent& around, std::string_view name, std::int64_t number,
                               Nanos time) noexcept;
OTEL_GPU_API Parent start_phase(const Parent& step, std::string_view name, Nanos time) noexcept;
// A step that gets another name was not a step after all, and loses its number.
OTEL_GPU_API void end(const Parent& started, Nanos time, std::string_view new_name = {}) noexcept;

enum class Kind : std::uint8_t { range, step, phase };
inline constexpr auto kKinds = std::to_array<std::string_view>({"range", "step", "phase"});

// What a range leaves for the tracer thread: its start, its end, or both.
struct Note {
  Parent parent{};
  Nanos start = 0;
  Nanos end = 0;
  std::int64_t number = 0;
  const char* domain = nullptr;
  RangeId id = 0;
  Kind kind = Kind::range;
  std::uint8_t name_size = 0;
  std::array<char, 114> name_bytes{};

  [[nodiscard]] std::string_view name() const { return {name_bytes.data(), name_size}; }
};

}  // namespace otel_gpu::ranges
