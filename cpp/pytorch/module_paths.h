#pragma once

#include <Python.h>

#include <span>
#include <string>

// Names each nn.Module as named_modules() does, after the class of the outermost one that was seen
// running: "GPT.layers.3.mlp". Paths are never freed.
namespace otel_gpu::pytorch {

// For a module that is being called, with or without the GIL. Null until it has been named.
const std::string* known_path(PyObject* module);

// Names the modules that are being called, outermost first, and all inside them. Needs the GIL.
void name_modules(std::span<PyObject* const> called);

}  // namespace otel_gpu::pytorch
