#include "python/threads.h"

#include <nanobind/stl/vector.h>
#include <sys/prctl.h>

#include <utility>

#include "base/descriptors.h"
#include "base/imports.h"
#include "base/libraries_at_work.h"

namespace nb = nanobind;

namespace otel_gpu::python {

void define_threads(nb::module_& module) {
  module.def("name_thread", [](const char* name) { prctl(PR_SET_NAME, name); });
  module.def("at_work_for_us", [] { return at_work_for_us(); });
  module.def("set_at_work_for_us",
             [](bool at_work) { return std::exchange(at_work_for_us(), at_work); });

  descriptors::make_room();
  module.def("is_our_descriptor", descriptors::is_ours);
  module.def("keep_descriptor", descriptors::keep_in_place);
  module.def("our_descriptors", descriptors::ours);
  module.def("adopt_library", [](const nb::bytes& path) {
    if (const OpenLibrary library = open_loaded(path.c_str())) {
      block_signals_in_threads_of(library.get());
      keep_descriptors_of(library.get(), Opener::any_thread);
    }
  });
  // No path stands for the interpreter, which may have the module built in.
  module.def("share_library", [](const nb::bytes& path) {
    const char* file = path.size() != 0 ? path.c_str() : file_of(with_signature(Py_IsInitialized));
    OpenLibrary library = open_loaded(file);
    if (!library && path.size() == 0) library = open_loaded("");
    if (library) keep_descriptors_of(library.get(), Opener::thread_at_work_for_us);
  });
}

}  // namespace otel_gpu::python
