#pragma once

#include "sources/cuda/activity.h"
#include "sources/cuda/subscription.h"

namespace otel_gpu::cuda {

// CUPTI serves one client. Other profilers, such as PyTorch's, JAX's and Proton, become our other:
// their calls that would displace us are sent to `subscription` and `activity` instead.
void redirect_other_profilers(const Cupti& cupti, Subscription& subscription, Activity& activity);

}  // namespace otel_gpu::cuda
