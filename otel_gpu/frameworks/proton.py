"""Lets Triton's profiler share our CUPTI. With the copy that it bundles, it would fail to start."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import wrapt

from otel_gpu.frameworks import Adapter
from otel_gpu.sdk.expectations import find
from otel_gpu.vendors import cuda

_FOLDER_VARIABLES = ("TRITON_CUPTI_LIB_PATH", "TRITON_CUPTI_LIB_BLACKWELL_PATH")


class Proton(Adapter):
    @staticmethod
    def install(framework: ModuleType) -> None:
        # For good, since our CUPTI stays in the process when tracing stops.
        wrapt.wrap_function_wrapper(find(framework, "libproton"), "start", _start_with_our_cupti)


def _start_with_our_cupti(
    start: Callable[..., Any], _instance: None, args: Any, kwargs: Any
) -> Any:
    with ExitStack() as cleanup:
        if cupti := cuda.cupti_path():
            # It loads CUPTI during this call, by a file name that NVIDIA's wheels lack.
            folder = cleanup.enter_context(tempfile.TemporaryDirectory())
            os.symlink(os.path.abspath(cupti), os.path.join(folder, "libcupti.so"))
            for name in filter(os.getenv, _FOLDER_VARIABLES):
                cleanup.callback(os.environ.__setitem__, name, os.environ[name])
                os.environ[name] = folder
        return start(*args, **kwargs)
