#include "pytorch/places.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "pytorch/gil_written.h"
#include "pytorch/module_paths.h"
#include "pytorch/torch_library.h"

namespace nb = nanobind;

namespace otel_gpu::pytorch {
namespace {

constexpr std::size_t kMaxPlaces = 1 << 17;

// It keeps its code alive, so that no other can take that address.
using Key = std::tuple<const std::string*, PyCodeObject*, int>;
using Places = std::map<Key, Place>;

// It neither allocates nor counts a reference.
bool is_in(PyObject* folder, const PythonFrame& frame) {
  return PyUnicode_Tailmatch(frame.file(), folder, 0, PY_SSIZE_T_MAX, -1) == 1;
}

bool is_the_programs(const PythonFrame& frame) {
  return !is_in(torch::library().folder, frame) && !is_in(torch::library().our_folder, frame);
}

std::string text_of(PyObject* text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text, "utf-8", "replace"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

std::vector<PyObject*> called_modules(PythonFrame frame) {
  std::vector<PyObject*> modules;
  for (; frame; frame = frame.caller()) {
    if (torch::library().calls_module(frame)) modules.push_back(frame.first_argument());
  }
  std::ranges::reverse(modules);
  return modules;
}

const Place* add_place(const PythonFrame& innermost, PyObject* module, const PythonFrame& line) {
  const nb::gil_scoped_acquire gil;
  const nb::error_scope keep_the_programs_error;
  try {
    name_modules(called_modules(innermost));
    const std::string* path = module != nullptr ? known_path(module) : nullptr;
    Place place{.module = path != nullptr ? *path : "", .file = {}, .function = {}};
    if (line) {
      place.file = text_of(line.file());
      place.function = text_of(line.qualified_name());
      place.line = std::max(PyCode_Addr2Line(line.code(), line.offset()), 0);
    }
    return GilWritten<Places>::use([&](Places& places) {
      const auto [entry, added] = places.try_emplace({path, line.code(), line.offset()}, place);
      if (added) Py_XINCREF(line.code());
      return &entry->second;
    });
  } catch (const nb::python_error&) {
    return nullptr;
  }
}

}  // namespace

const Place* place_of(const PythonFrame& innermost) {
  PyObject* module = nullptr;
  PythonFrame line;
  for (PythonFrame frame = innermost; frame && (module == nullptr || !line);
       frame = frame.caller()) {
    if (torch::library().calls_module(frame)) {
      if (module == nullptr) module = frame.first_argument();
    } else if (!line && is_the_programs(frame)) {
      line = frame;
    }
  }
  const std::string* path = module != nullptr ? known_path(module) : nullptr;
  const auto [place, full] = GilWritten<Places>::use([&](const Places& places) {
    const bool named = module == nullptr || path != nullptr;
    const auto found = named ? places.find({path, line.code(), line.offset()}) : places.end();
    return std::pair(found != places.end() ? &found->second : nullptr, places.size() >= kMaxPlaces);
  });
  return place != nullptr || full ? place : add_place(innermost, module, line);
}

}  // namespace otel_gpu::pytorch
