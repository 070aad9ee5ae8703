#pragma once

#include "base/api.h"
#include "base/clock.h"
#include "model/parent.h"
#include "model/sites.h"

// What the calling thread's launches belong to. Nothing here locks or allocates.
namespace otel_gpu {

// The host language's way to find the calling thread's span. It must not lock or allocate.
using ParentReader = Parent (*)(Purpose) noexcept;
// Returns the one before.
OTEL_GPU_API ParentReader set_parent_reader(ParentReader reader) noexcept;

Parent current_span(Purpose purpose = Purpose::other) noexcept;
// With the thread's innermost range.
OTEL_GPU_API Parent current_parent(Purpose purpose = Purpose::other) noexcept;

inline Launch note_launch(Purpose purpose = Purpose::other, Nanos time = now()) noexcept {
  return {.parent = current_parent(purpose), .time = time, .site = current_site()};
}

}  // namespace otel_gpu
