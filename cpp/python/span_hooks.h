#pragma once

#include <nanobind/nanobind.h>

#include "model/parent.h"

// Stand-ins for the functions of OpenTelemetry that run for each of the program's spans. They
// are native because in Python they would cost more than the launches of a short span do. They know
// none of its private names: they read a span through the `getters` of otel_gpu/sdk/span_fields.py.
namespace otel_gpu::python {

void initialise_span_hooks();

// Returns (start_span, attach, detach). The first notes each new span's ids and name on the span,
// sampled or not. The others publish the span of the context that becomes current.
nanobind::tuple span_hooks(nanobind::handle start, const nanobind::tuple& attach_detach_get,
                           nanobind::handle span_key, const nanobind::tuple& getters);

// Wraps the `end` method of a class of spans, so that later launches are no longer the span's.
nanobind::object end_hook(nanobind::handle original_end);

// Returns a span processor's (on_start, on_end). Both call `keep_links` with a span that has any.
nanobind::tuple processor_hooks(nanobind::handle keep_links, const nanobind::tuple& getters);

TraceId to_trace_id(nanobind::handle number);

}  // namespace otel_gpu::python
