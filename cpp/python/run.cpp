#include "python/run.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "lifecycle/run.h"
#include "lifecycle/self_start.h"
#include "lifecycle/span_limits.h"
#include "lifecycle/termination.h"
#include "model/options.h"
#include "python/c_api.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace otel_gpu::python {
namespace {

using lifecycle::Run;

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes to_python(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

std::vector<std::pair<nb::bytes, std::size_t>> take_spans(Run& run, const nb::callable& sample) {
  const auto ask = [&](TraceId trace) { return nb::cast<bool>(sample(from_trace_id(trace))); };
  std::vector<std::pair<nb::bytes, std::size_t>> requests;
  for (otlp::Request& request : run.take_spans(ask))
    requests.emplace_back(to_python(std::exchange(request.bytes, {})), request.count);
  return requests;
}

std::vector<std::string> device_ids(Run& run) {
  std::vector<std::string> ids;
  for (const Device* device : run.delivery().aggregator()->devices()) ids.push_back(device->id);
  return ids;
}

void define_span_limits(nb::module_& module) {
  using lifecycle::SpanLimits;
  using Limit = std::optional<std::size_t>;
  nb::class_<SpanLimits>(module, "SpanLimits")
      .def(
          "__init__",
          [](SpanLimits* self, Limit attributes, Limit value_length, Limit links) {
            new (self) SpanLimits{.attributes = attributes.value_or(SpanLimits::kNone),
                                  .value_length = value_length.value_or(SpanLimits::kNone),
                                  .links = links.value_or(SpanLimits::kNone)};
          },
          "attributes"_a.none(), "value_length"_a.none(), "links"_a.none())
      .def("apply", [](const SpanLimits& self, const nb::bytes& request) {
        return to_python(limit_spans({request.c_str(), request.size()}, self));
      });
}

void define_options(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def_ro("spans_per_trace", &Options::spans_per_trace)
      .def_ro("only_sampled", &Options::only_sampled)
      .def_ro("operations", &Options::operations)
      .def_ro("stalls", &Options::stalls)
      .def_ro("counters", &Options::counters);
  module.def("set_options", set_options);
  module.def("options", options, nb::rv_policy::reference);
}

}  // namespace

void define_run(nb::module_& module) {
  define_options(module);
  define_span_limits(module);
  module.def("leave_runs_to_python", lifecycle::leave_runs_to_python);
  module.def("termination_requested", termination::requested);
  module.attr("METRICS_PERIOD") = to_seconds(Run::kMetricsPeriod);

  nb::enum_<Loss>(module, "Loss")
      .value("QUEUE_FULL", Loss::queue_full)
      .value("EXPORT_FAILED", Loss::export_failed)
      .value("REJECTED", Loss::rejected);

  nb::class_<Flush>(module, "Flush")
      .def_prop_ro("timeout",
                   [](const Flush& self) { return to_seconds(self.deadline - self.time); })
      .def_prop_ro("pending", &Flush::pending)
      .def_prop_ro("caught_up", [](const Flush& self) { return self.caught_up.load(); });

  // nanobind's own shared pointer would hold the Python object, and need the GIL to let go of it.
  module.def(
      "start_run",
      [](recording::Writer* writer) {
        return Run::start(Run::Driver::python,
                          writer != nullptr ? writer->shared_from_this() : nullptr);
      },
      "writer"_a.none());
  nb::class_<Run>(module, "Run")
      .def_prop_ro("has_sources", [](Run& self) { return self.tracer().has_sources(); })
      .def_prop_ro("queue_bytes", [](Run& self) { return self.delivery().max_bytes(); })
      .def_prop_ro("device_ids", device_ids)
      .def_prop_ro("steering_path", &Run::steering_path)
      .def_prop_rw(
          "paused", [](Run& self) { return self.capture().paused_by_program(); },
          [](Run& self, bool paused) { self.capture().set_paused(paused); })
      .def("set_sampled", [](Run& self, bool open) { self.capture().set_sampled_in_python(open); })
      .def(
          "describe",
          [](Run& self, const nb::bytes& span_resource, const nb::bytes& metric_resource,
             std::optional<std::uint64_t> sample_below, bool has_span_exporters) {
            self.delivery().describe({.span_resource = to_string(span_resource),
                                      .metric_resource = to_string(metric_resource),
                                      .sample_below = sample_below,
                                      .has_span_exporters = has_span_exporters});
          },
          "span_resource"_a, "metric_resource"_a, "sample_below"_a.none(), "has_span_exporters"_a)
      .def(
          "limit_exported_spans",
          [](Run& self, std::optional<lifecycle::SpanLimits> limits) {
            self.delivery().limit_exported_spans(limits);
          },
          "limits"_a.none())
      .def("take_spans", take_spans)
      .def("totals",
           [](Run& self, std::uint64_t reader, bool counts_increases) {
             return to_python(self.delivery().encode_totals(
                 {.id = reader, .counts_increases = counts_increases}));
           })
      .def("count_lost", [](Run& self, Loss reason,
                            std::uint64_t count) { self.tracer().losses().add(reason, count); })
      .def("flush", &Run::flush)
      .def("record", &Run::record, "with_metrics"_a)
      .def("stop", &Run::stop)
      .def("finish", &Run::finish);
}

}  // namespace otel_gpu::python
