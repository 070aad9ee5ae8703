#pragma once

#include <span>

#include "aggregate/patterns.h"
#include "otlp/metric_writer.h"

namespace otel_gpu::otlp {

void write_patterns(MetricWriter& out, std::span<const Pattern> patterns);

}  // namespace otel_gpu::otlp
