// otel_gpu._native. Nothing here blocks or releases the GIL: Python waits by polling.

#include <dlfcn.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string_view>

#include "capture/tracer.h"
#include "lifecycle/termination.h"
#include "model/options.h"
#include "otlp/metric_encoder.h"
#include "otlp/span_queue.h"
#include "python/counters.h"
#include "python/current_span.h"
#include "python/inheritance.h"
#include "python/process.h"
#include "python/span_hooks.h"
#include "python/span_reader.h"
#include "pytorch/pytorch.h"
#include "sources/cuda/attach.h"
#include "sources/mpi/attach.h"
#include "sources/rocm/attach.h"
#include "sources/xpu/attach.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace otel_gpu::python {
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

void define_capture(nb::module_& module) {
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

void define_sources(nb::module_& module) {
  module.def("set_options", [](const nb::dict& settings) {
    Settings copy;
    for (const auto& [name, text] : settings)
      copy.emplace(nb::cast<std::string>(name), view(nb::cast<nb::bytes>(text)));
    set_options(std::move(copy));
  });
  module.def("library_path", [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(cuda::prepare), &library);
    return nb::bytes(library.dli_fname);
  });
  module.def("prepare_cuda", [](const std::vector<nb::bytes>& package_folders) {
    std::vector<std::string> folders;
    folders.reserve(package_folders.size());
    for (const nb::bytes& folder : package_folders) folders.emplace_back(view(folder));
    cuda::prepare(std::move(folders));
  });
  module.def("prepare_rocm", rocm::prepare);
  module.def("rocm_seen", rocm::seen);
  module.def("attach_mpi", mpi::attach);
  module.def("prepare_xpu", xpu::prepare);
  module.def("xpu_seen", xpu::seen);
  module.def("termination_requested", termination::requested);
  module.def("stop_deferring_sigterm", termination::stop_deferring);
  module.def("cupti_path", [] { return nb::bytes(cuda::cupti_path()); });
  module.def("cuda_seen", cuda::seen);
}

}  // namespace
}  // namespace otel_gpu::python

NB_MODULE(_native, module) {
  // Python runs this again once a program has taken us out of sys.modules. But a type can be
  // registered only once, and a second hook on the freeing of contexts would call itself.
  static PyObject* first = nullptr;
  if (first != nullptr) {
    if (PyDict_Merge(PyModule_GetDict(module.ptr()), PyModule_GetDict(first), 0) != 0)
      throw nb::python_error();
    return;
  }
  first = Py_NewRef(module.ptr());
  nb::set_leak_warnings(false);  // Daemon threads keep a Capture alive at exit.
  otel_gpu::python::define_capture(module);
  otel_gpu::python::define_context(module);
  otel_gpu::python::define_inheritance(module);
  otel_gpu::python::define_pytorch(module);
  otel_gpu::python::define_sources(module);
  otel_gpu::python::define_process(module);
  otel_gpu::python::define_span_reader(module);
  otel_gpu::python::define_counters(module);
}
