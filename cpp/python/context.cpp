#include "python/context.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "capture/tracer.h"
#include "python/current_span.h"
#include "python/span_hooks.h"

namespace nb = nanobind;

namespace otel_gpu::python {

void define_context(nb::module_& module) {
  initialise_current_span();
  module.def("start_reading_spans", [](const nb::int_& trace, SpanId span, bool sampled) {
    start_reading_spans(
        {.trace = to_trace_id(trace), .span = span, .sampled = sampled, .shared = true});
  });
  module.def("stop_reading_spans", stop_reading_spans);
  initialise_span_hooks();
  module.def("span_hooks", span_hooks);
  module.def("end_hook", end_hook);
  module.def("processor_hooks", processor_hooks);
  module.def("span_linked", [](SpanId span, const std::vector<std::pair<nb::int_, SpanId>>& ids) {
    std::vector<Link> links;
    links.reserve(ids.size());
    for (const auto& [trace, linked] : ids)
      links.push_back({.trace = to_trace_id(trace), .span = linked});
    Tracer::instance().span_linked(span, std::move(links));
  });
}

}  // namespace otel_gpu::python
