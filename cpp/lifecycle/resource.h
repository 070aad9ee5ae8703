#pragma once

#include <string>

#include "model/job.h"

namespace otel_gpu::lifecycle {

std::string host_name();

// An OTLP Resource: what a Python process of the job would have, from the standard settings.
std::string encode_resource(const Job& job);

}  // namespace otel_gpu::lifecycle
