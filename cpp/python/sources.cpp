#include "python/sources.h"

#include <dlfcn.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/problems.h"
#include "sources/vendors.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

using vendors::Vendor;
using Paths = std::vector<nb::bytes>;  // A path need not be valid UTF-8.

std::vector<std::string> from_bytes(const Paths& paths) {
  std::vector<std::string> texts;
  texts.reserve(paths.size());
  for (const nb::bytes& path : paths) texts.emplace_back(path.c_str(), path.size());
  return texts;
}

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

}  // namespace

void define_sources(nb::module_& module) {
  module.def("library_path", [] {
    Dl_info library{};
    dladdr(vendors::all().data(), &library);
    return nb::bytes(library.dli_fname);
  });

  nb::class_<Vendor>(module, "Vendor")
      .def(
          "prepare",
          [](const Vendor& self, const Paths& paths, std::uint64_t job, bool unused) {
            return self.prepare({.paths = from_bytes(paths), .job = job, .unused = unused});
          },
          nb::arg("paths") = nb::tuple(), nb::arg("job") = 1, nb::arg("unused") = false)
      .def("seen", [](const Vendor& self) { return self.seen(); })
      .def("held_library", [](const Vendor& self) { return nb::bytes(self.held_library()); })
      .def(
          "open_devices",
          [](const Vendor& self, const Paths& paths) {
            return self.open_devices({.paths = from_bytes(paths)});
          },
          nb::arg("paths") = nb::tuple());
  module.def("vendors", [] {
    nb::dict by_name;
    for (const Vendor& vendor : vendors::all())
      by_name[nb::str(vendor.name.data(), vendor.name.size())] =
          nb::cast(vendor, nb::rv_policy::copy);
    return by_name;
  });

  module.def("reported_problems", [] {
    nb::dict by_subject;
    for (const Problem& problem : reported_problems())
      by_subject[problem.subject.c_str()] =
          nb::make_tuple(to_bytes(problem.cause), to_bytes(problem.fix));
    return by_subject;
  });
}

}  // namespace otel_gpu::python
