#include "pytorch/module_paths.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "python/python_frame.h"
#include "pytorch/gil_written.h"

namespace nb = nanobind;

namespace otel_gpu::pytorch {
namespace {

constexpr std::size_t kMaxPaths = 1 << 17;

struct Named {
  nb::object weak;  // Tells the module from a later one at its address.
  const std::string* path = nullptr;

  [[nodiscard]] bool is(PyObject* module) const {
    return python::referent_of(weak.ptr()) == module;
  }
};

struct Paths {
  std::unordered_map<PyObject*, Named> by_module;
  std::unordered_set<std::string> texts{""};
  std::size_t sweep_at = 0;
};

void remember(nb::handle module, const std::string& path) {
  nb::object weak = nb::weakref(module);
  GilWritten<Paths>::use([&](Paths& paths) {
    if (paths.by_module.size() >= paths.sweep_at) {
      std::erase_if(paths.by_module, [](const auto& each) { return !each.second.is(each.first); });
      paths.sweep_at = 2 * paths.by_module.size() + 1024;
    }
    const auto text = paths.texts.insert(paths.texts.size() < kMaxPaths ? path : "").first;
    paths.by_module[module.ptr()] = {.weak = std::move(weak), .path = &*text};
  });
}

// Through dictionaries alone: attribute lookups would run the program's code.
nb::list children_of(nb::handle module) {
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(module.ptr(), nullptr));
  if (!attributes.is_valid()) throw nb::python_error();
  const nb::object children = nb::borrow(PyDict_GetItemString(attributes.ptr(), "_modules"));
  return children.is_valid() && PyDict_Check(children.ptr())
             ? nb::borrow<nb::dict>(children).items()
             : nb::list();
}

// Names the children of `module`, and theirs, if `wanted` says so.
template <class Wanted>
void name_inside(nb::handle module, const std::string& path, Wanted& wanted) {
  for (const nb::handle item : children_of(module)) {
    const nb::object name = item[0];
    const nb::object child = item[1];
    if (child.is_none() || !nb::isinstance<nb::str>(name) || !wanted(child.ptr())) continue;
    const std::string child_path = path + "." + nb::borrow<nb::str>(name).c_str();
    remember(child, child_path);
    name_inside(child, child_path, wanted);
  }
}

// The outermost module renames any of its parts that has run alone before.
void name_root(PyObject* root, bool outermost) {
  std::unordered_set<PyObject*> seen{root};
  auto wanted = [&](PyObject* module) {
    return seen.insert(module).second && (outermost || known_path(module) == nullptr);
  };
  const std::string path = Py_TYPE(root)->tp_name;
  remember(root, path);
  name_inside(root, path, wanted);
}

}  // namespace

const std::string* known_path(PyObject* module) {
  return GilWritten<Paths>::use([&](const Paths& paths) {
    const auto found = paths.by_module.find(module);
    return found != paths.by_module.end() && found->second.is(module) ? found->second.path
                                                                      : nullptr;
  });
}

void name_modules(std::span<PyObject* const> called) {
  auto unnamed = [](PyObject* module) { return known_path(module) == nullptr; };
  PyObject* caller = nullptr;
  for (PyObject* module : called) {
    // It may have been added since its caller was named.
    if (caller != nullptr && unnamed(module)) name_inside(caller, *known_path(caller), unnamed);
    if (unnamed(module)) name_root(module, caller == nullptr);
    caller = module;
  }
}

}  // namespace otel_gpu::pytorch
