#pragma once

#include <string_view>

#include "model/parent.h"

// XLA puts a range around each program and each operation that it runs. They are too many to be
// spans, so they become the sites of their launches.
namespace otel_gpu::nvtx::xla {

// From a name such as "Thunk:#name=jit(f)/sin,hlo_op=loop_sine_fusion#". Zero for any other.
SiteId site_in(std::string_view name);

// Zero keeps the site around it.
void enter(SiteId site) noexcept;
void leave() noexcept;

}  // namespace otel_gpu::nvtx::xla
