"""Has the OpenCL loader load the tracer as a layer."""

import ctypes
import os
from contextlib import suppress
from ctypes import byref, c_uint, c_uint64, c_void_p
from importlib import import_module

from otel_gpu.messages import SetupError
from otel_gpu.vendors import loader
from otel_gpu.vendors.vendor import AbsentError, Started, Vendor, tracer_library

_LAYERS_VARIABLE = "OPENCL_LAYERS"
_ALL_DEVICES, _DEVICE_NAME, _DRIVER_VERSION = 0xFFFFFFFF, 0x102B, 0x102D
_MOST_DEVICES = 64


class OpenCl(Vendor):
    name = "OpenCL"
    libraries = r"libOpenCL|libpocl-|libpocl\.|opencl|libamdocl|libigdrcl"
    fix_if_silent = "use a loader that has layers, such as ocl-icd 2.3 or Khronos's from 2021"

    def hook(self, *, first: bool) -> None:
        if not is_hooked():
            os.environ[_LAYERS_VARIABLE] = ":".join([*_layers(), tracer_library()])

    def start(self) -> Started:
        with suppress(ImportError):
            import_module("pyopencl")  # It tells its own loader where to find drivers.
        opencl = loader.load(
            "an OpenCL loader", "libOpenCL.so.1", in_packages="pyopencl/.libs/libOpenCL*"
        )
        devices = _devices(opencl)
        if not devices:
            raise AbsentError("the OpenCL loader has no device")
        opencl.clCreateContext.restype = c_void_p
        context = opencl.clCreateContext(None, 1, byref(devices[0]), None, None, None)
        if not context:
            raise SetupError("no OpenCL context can be made", "check the driver")
        opencl.clCreateCommandQueue(c_void_p(context), devices[0], c_uint64(0), None)
        return Started("through a loader layer", [_describe(opencl, each) for each in devices])


def is_hooked() -> bool:
    return tracer_library() in _layers()


def _layers() -> list[str]:
    return [layer for layer in os.environ.get(_LAYERS_VARIABLE, "").split(":") if layer]


def _devices(opencl: ctypes.CDLL) -> list[c_void_p]:
    found, count = (c_void_p * _MOST_DEVICES)(), c_uint()
    opencl.clGetPlatformIDs(len(found), found, byref(count))
    devices: list[c_void_p] = []
    kinds = c_uint64(_ALL_DEVICES)
    for platform in list(map(c_void_p, found[: count.value])):
        if opencl.clGetDeviceIDs(platform, kinds, len(found), found, byref(count)) == 0:
            devices += map(c_void_p, found[: count.value])
    return devices


def _describe(opencl: ctypes.CDLL, device: c_void_p) -> str:
    def text(what: int) -> str:
        value = ctypes.create_string_buffer(1024)
        opencl.clGetDeviceInfo(device, what, ctypes.c_size_t(len(value)), value, None)
        return value.value.decode(errors="replace")

    return f"{text(_DEVICE_NAME)}, driver {text(_DRIVER_VERSION)}"
