"""Has NVIDIA's driver, and every library's copy of NVTX, load the tracer."""

import ctypes
import os
import sys
import time
from collections.abc import Mapping
from ctypes import byref, c_int, c_size_t, c_void_p

from otel_gpu import _native, settings
from otel_gpu.messages import SetupError
from otel_gpu.vendors import loader
from otel_gpu.vendors.device_names import device_names
from otel_gpu.vendors.vendor import GPU_ACCESS, AbsentError, Started, Vendor, tracer_library

_INJECTION_VARIABLE = "CUDA_INJECTION64_PATH"
_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")
_NO_DEVICE = 100
_SAMPLERS_START = 1.0
_NATIVE = _native.vendors()["CUDA"]


class Cuda(Vendor):
    name = "CUDA"
    libraries = r"libcuda\.|libcupti"

    def hook(self, *, first: bool) -> None:
        library = tracer_library()
        injected = os.environ.get(_INJECTION_VARIABLE) or library
        if injected == library:
            os.environ[_INJECTION_VARIABLE] = library
            os.environ.setdefault("NVTX_INJECTION64_PATH", library)
            _NATIVE.prepare(_package_folders())
        elif first:
            cause = f"CUDA is not traced: {_INJECTION_VARIABLE} names another tool, {injected}"
            raise SetupError(cause, "unset it")

    def prepare_run(self, run_id: str) -> Mapping[str, str]:
        folders = (path for path in sys.path if os.path.isdir(os.path.join(path, "nvidia")))
        in_order = {f"{place:03}": path for place, path in enumerate(folders)}
        return {"PACKAGES": settings.encode_pairs(in_order)}

    def has_driver(self) -> bool:
        return any(map(os.path.exists, _DEVICE_FILES))

    def open_devices(self) -> list[_native.Device]:
        return _NATIVE.open_devices(_package_folders())

    def start(self) -> Started:
        driver = loader.load("NVIDIA's driver", "libcuda.so.1")
        if (result := driver.cuInit(0)) == _NO_DEVICE:
            raise AbsentError("the driver has no device", f"{GPU_ACCESS}, and CUDA_VISIBLE_DEVICES")
        if result:
            raise SetupError(f"cuInit failed with error {result}", GPU_ACCESS)
        if _native.options().counters or _native.options().stalls:
            _start_samplers(driver)
        driver.cuDriverGetVersion(byref(version := c_int()))
        return Started(
            f"a driver for CUDA {version.value // 1000}.{version.value % 1000 // 10}",
            device_names(driver.cuDeviceGetCount, driver.cuDeviceGetName),
        )


def cupti_path() -> str:
    """The file of the CUPTI that the tracer holds, or an empty text."""
    return os.fsdecode(_NATIVE.held_library())


def _package_folders() -> list[bytes]:
    """Where NVIDIA's wheels may be."""
    return [os.fsencode(folder) for folder in sys.path if folder]


def _start_samplers(driver: ctypes.CDLL) -> None:
    """They start with a device's first work, so this fills one byte."""
    driver.cuDevicePrimaryCtxRetain(byref(context := c_void_p()), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemAlloc_v2(byref(memory := c_void_p()), c_size_t(1))
    driver.cuMemsetD8_v2(memory, 0, c_size_t(1))
    driver.cuCtxSynchronize()
    time.sleep(_SAMPLERS_START)
