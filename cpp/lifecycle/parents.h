#pragma once

#include <string_view>

// The application's spans, as a program with no Python names them: by W3C traceparent.
namespace otel_gpu::lifecycle {

// TRACEPARENT is the span of every thread that has none of its own.
void inherit_process_parent();

// For a program that embeds Python, whose module installs a reader of its own.
void go_before_python() noexcept;

// An empty text ends the calling thread's span. So does a malformed one, for which this is false.
bool set_thread_parent(std::string_view traceparent) noexcept;

bool sampled_parent_is_open() noexcept;

}  // namespace otel_gpu::lifecycle
