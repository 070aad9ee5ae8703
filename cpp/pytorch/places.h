#pragma once

#include <string>

#include "python/python_frame.h"

namespace otel_gpu::pytorch {

using python::PythonFrame;

// Where Python called an operator: the innermost module, and the innermost line outside PyTorch.
struct Place {
  std::string module;
  std::string file;
  std::string function;
  int line = 0;
};

// Never freed, or null. It takes the GIL only for a module or a line that it has not seen before.
const Place* place_of(const PythonFrame& innermost);

}  // namespace otel_gpu::pytorch
