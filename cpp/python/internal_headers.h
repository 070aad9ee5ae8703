#pragma once

#include <Python.h>

// Whether to include CPython's internal headers. A newer release may move them, or write them in a
// way that C++ cannot compile. So there we leave them out, and what needs them switches off.
#if PY_VERSION_HEX < 0x03100000
#define OTEL_GPU_KNOWS_PYTHON_INTERNALS
#endif
