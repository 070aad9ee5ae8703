#pragma once

#include "sources/cuda/activity.h"
#include "sources/cuda/subscription.h"

namespace otel_gpu::cuda {

// CUPTI serves one client, and we are that one. So when another profiler, such as PyTorch's, JAX's
// or Proton, makes a call that would displace us, it is sent to `subscription` or `activity`
// instead.
void redirect_other_profilers(const Cupti& cupti, Subscription& subscription, Activity& activity);

}  // namespace otel_gpu::cuda
