#include "python/run.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "aggregate/aggregator.h"
#include "capture/tracer.h"
#include "lifecycle/termination.h"
#include "model/options.h"
#include "otlp/metric_encoder.h"
#include "otlp/span_queue.h"

namespace nb = nanobind;

namespace otel_gpu::python {
using namespace nb::literals;
namespace {

std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes to_python(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }
Nanos from_seconds(double seconds) { return static_cast<Nanos>(seconds * kSecond); }

// One run of the tracer, and the way out for its data.
class Capture {
 public:
  Capture(std::uint32_t spans_per_trace, std::uint32_t world_size, std::optional<std::int64_t> rank,
          bool kernel_durations)
      : spans_(std::make_shared<otlp::SpanQueue>(spans_per_trace, tracer_.losses())),
        aggregator_(std::make_shared<Aggregator>(
            Limits{.spans_per_trace = spans_per_trace, .world_size = world_size}, kernel_durations,
            spans_, tracer_.losses())),
        metrics_(rank) {
    tracer_.start(aggregator_);
  }

  Tracer& tracer() { return tracer_; }
  [[nodiscard]] std::size_t queue_bytes() const { return spans_->max_bytes(); }

  std::vector<std::pair<nb::bytes, std::size_t>> take_spans(const nb::bytes& resource,
                                                            const nb::callable& sample) {
    const auto ask = [&](TraceId trace) {
      return nb::cast<bool>(sample((nb::int_(trace.high) << nb::int_(64)) | nb::int_(trace.low)));
    };
    std::vector<std::pair<nb::bytes, std::size_t>> requests;
    for (otlp::Request& request : spans_->take(view(resource), ask)) {
      requests.emplace_back(to_python(std::exchange(request.bytes, {})), request.count);
    }
    return requests;
  }

  std::vector<std::string> device_ids() {
    std::vector<std::string> ids;
    for (const Device* device : aggregator_->devices()) ids.push_back(device->id);
    return ids;
  }

  nb::bytes metrics(const nb::bytes& resource, std::uint64_t reader, bool counts_increases) {
    return to_python(metrics_.encode(
        view(resource),
        aggregator_->snapshot({.id = reader, .counts_increases = counts_increases})));
  }

  nb::list take_distributions(const nb::bytes& resource) {
    nb::list requests;
    for (const std::string& request :
         metrics_.encode(view(resource), aggregator_->take_distributions())) {
      requests.append(to_python(request));
    }
    return requests;
  }

 private:
  Tracer& tracer_ = Tracer::instance();
  std::shared_ptr<otlp::SpanQueue> spans_;
  std::shared_ptr<Aggregator> aggregator_;
  otlp::MetricEncoder metrics_;
};

}  // namespace

void define_run(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def_ro("spans_per_trace", &Options::spans_per_trace)
      .def_ro("only_sampled", &Options::only_sampled)
      .def_ro("operations", &Options::operations)
      .def_ro("stalls", &Options::stalls)
      .def_ro("counters", &Options::counters);
  module.def("set_options", set_options);
  module.def("options", options, nb::rv_policy::reference);
  module.def("termination_requested", termination::requested);
  module.def("stop_deferring_sigterm", termination::stop_deferring);

  nb::enum_<Loss>(module, "Loss")
      .value("QUEUE_FULL", Loss::queue_full)
      .value("EXPORT_FAILED", Loss::export_failed)
      .value("REJECTED", Loss::rejected);

  nb::class_<Flush>(module, "Flush")
      .def_prop_ro("done", [](const Flush& self) { return self.done.load(); })
      .def_prop_ro("caught_up", [](const Flush& self) { return self.caught_up.load(); });

  nb::class_<Capture>(module, "Capture")
      .def(nb::init<std::uint32_t, std::uint32_t, std::optional<std::int64_t>, bool>(),
           "spans_per_trace"_a, "world_size"_a, "rank"_a.none(), "kernel_durations"_a)
      .def_prop_ro("has_sources", [](Capture& self) { return self.tracer().has_sources(); })
      .def_prop_ro("queue_bytes", &Capture::queue_bytes)
      .def_prop_ro("device_ids", &Capture::device_ids)
      .def("set_paused", [](Capture& self, bool paused) { self.tracer().set_paused(paused); })
      .def("flush",
           [](Capture& self, double timeout) { return self.tracer().flush(from_seconds(timeout)); })
      .def("stop",
           [](Capture& self, double timeout) { return self.tracer().stop(from_seconds(timeout)); })
      .def("count_lost", [](Capture& self, Loss reason,
                            std::uint64_t count) { self.tracer().losses().add(reason, count); })
      .def("take_spans", &Capture::take_spans)
      .def("metrics", &Capture::metrics)
      .def("take_distributions", &Capture::take_distributions);
}

}  // namespace otel_gpu::python
