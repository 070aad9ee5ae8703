#pragma once

#include "model/counter_readings.h"
#include "otlp/metric_writer.h"

namespace otel_gpu::otlp {

void write_counters(MetricWriter& out, const counters::Snapshot& snapshot);

}  // namespace otel_gpu::otlp
