"""Asks each vendor's runtime to load the tracer when the program starts it."""

import os
import sys

from otel_gpu import _native
from otel_gpu.messages import say
from otel_gpu.vendors import mpi, nccl, rocm, xpu

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", rocm.DEVICE_FILE)


def install_hooks() -> bool:
    """Returns whether it falls to this process to explain why nothing was traced."""
    library = os.path.abspath(os.fsdecode(_native.library_path()))

    layers = [layer for layer in os.environ.get("OPENCL_LAYERS", "").split(":") if layer]
    first = library not in layers
    if first:
        os.environ["OPENCL_LAYERS"] = ":".join([*layers, library])

    if nccl.PLUGIN_VARIABLE not in os.environ and not nccl.site_has_plugin():
        os.environ[nccl.PLUGIN_VARIABLE] = library

    mpi.hook()
    xpu.hook(library)
    explained = rocm.hook(library, explain=first)

    injected = os.environ.get("CUDA_INJECTION64_PATH") or library
    if injected == library:
        os.environ["CUDA_INJECTION64_PATH"] = library
        os.environ.setdefault("NVTX_INJECTION64_PATH", library)
        _native.prepare_cuda([os.fsencode(folder) for folder in sys.path if folder])
    elif first:
        say(f"CUDA is not traced: CUDA_INJECTION64_PATH names another tool, {injected}; unset it")
        return False
    return first and not explained


def explain_silence() -> None:
    """For a process that started no source."""
    seen = _native.cuda_seen() or _native.rocm_seen() or _native.xpu_seen()
    if not seen and not any(map(os.path.exists, _DEVICE_FILES)) and not xpu.has_driver():
        say(
            "this process used no GPU, and no NVIDIA, AMD or Intel GPU is to be found; check the "
            "driver, or in a container, its GPU access"
        )
