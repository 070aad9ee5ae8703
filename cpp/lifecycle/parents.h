#pragma once

#include <cstdint>
#include <string_view>

#include "base/api.h"
#include "model/parent.h"

// The application's spans, as a program with no Python names them: by W3C traceparent.
namespace otel_gpu::lifecycle {

struct Traceparent {
  Parent parent;  // Unknown if there is none.
  std::uint8_t flags = 0;
};

// The span in TRACEPARENT, which stands in wherever a thread has none of its own. It has the state
// in TRACESTATE. Either gets a warning if it is malformed.
OTEL_GPU_API Traceparent read_process_parent();

// Has launches ask this file for their parents.
void start_reading_parents() noexcept;

// For a program that embeds Python, whose module installs a reader of its own.
void go_before_python() noexcept;

// An empty text ends the calling thread's span. So does a malformed one, for which this is false.
bool set_thread_parent(std::string_view traceparent) noexcept;

bool sampled_parent_is_open() noexcept;

}  // namespace otel_gpu::lifecycle
