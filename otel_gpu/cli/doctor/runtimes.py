"""Starts each vendor's runtime as a program would. Only a probe's process may call these."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_int, c_uint, c_void_p
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from otel_gpu import _native
from otel_gpu.devices import discovery
from otel_gpu.devices.sampler import Sampler
from otel_gpu.schema import Feature
from otel_gpu.vendors import mpi, nccl, rocm

_NO_CUDA_DEVICE = 100
_ALL_OPENCL_DEVICES, _OPENCL_NAME, _OPENCL_DRIVER = 0xFFFFFFFF, 0x102B, 0x102D
_LEVEL_ZERO_GPUS = 1
_MOST_DEVICES = 64
_SAMPLERS_START = 1.0
_OLDEST_NCCL = 22700
_GPU_ACCESS = "check the driver or, in a container, its GPU access"

# Features that a setting turns on.
OPT_IN = {Feature.COUNTERS: "OTEL_GPU_COUNTERS", Feature.STALLS: "OTEL_GPU_STALLS"}

Found = tuple[str, list[str]]  # A description, and the devices.


class AbsentError(Exception):
    """Like any other error here, it has a cause and then, after a semicolon, the fix."""


class Runtime(NamedTuple):
    name: str
    start: Callable[[], Found]
    libraries: str  # A pattern for the names of those that are worth showing.
    attaches: bool = True  # Whether the tracer has a source once it has started.
    if_silent: str = ""  # The fix if it has none, and says nothing.


def is_asked_for(feature: str) -> bool:
    return feature in OPT_IN and bool(getattr(_native.options(), feature))


def _load(what: str, *names: str, in_packages: str = "") -> ctypes.CDLL:
    packaged = (path for root in sys.path if in_packages for path in Path(root).glob(in_packages))
    for name in (*packaged, *names):
        with suppress(OSError):
            return ctypes.CDLL(str(name), os.RTLD_GLOBAL)
    raise AbsentError(f"{what} is not installed")


def _names(get_count: Callable[..., int], get_name: Callable[..., int]) -> list[str]:
    """CUDA's way, which HIP shares."""
    get_count(byref(count := c_int()))
    names = [ctypes.create_string_buffer(256) for _ in range(count.value)]
    return [
        f"{index}: {name.value.decode(errors='replace')}"
        for index, name in enumerate(names)
        if get_name(name, len(name), index) == 0
    ]


def _telemetry() -> Found:
    finder = discovery.Discovery()
    samplers = [Sampler(d) for vendor in discovery.VENDORS for d in finder.find(vendor, None)]
    if not samplers:
        reasons = ", ".join(f"{vendor}: {why}" for vendor, why in finder.failures.items())
        raise AbsentError(
            f"no GPU was found ({reasons.replace(';', ',') or 'no driver lists one'}); "
            f"{_GPU_ACCESS}. AMD and Intel need otel-gpu[amd] or otel-gpu[intel]"
        )
    for sampler in samplers:
        sampler.sample()
    metrics = {point.reading.metric.value.name for sampler in samplers for point in sampler.latest}
    return ", ".join(sorted(metrics)), [f"{s.device.name} ({s.device.id})" for s in samplers]


def _cuda() -> Found:
    driver = _load("NVIDIA's driver", "libcuda.so.1")
    if (result := driver.cuInit(0)) == _NO_CUDA_DEVICE:
        raise AbsentError(f"the driver has no device; {_GPU_ACCESS}, and CUDA_VISIBLE_DEVICES")
    if result:
        raise RuntimeError(f"cuInit failed with error {result}; {_GPU_ACCESS}")
    if any(map(is_asked_for, OPT_IN)):  # They start with a device's first work.
        _fill_a_byte(driver)
    driver.cuDriverGetVersion(byref(version := c_int()))
    release = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return f"a driver for CUDA {release}", _names(driver.cuDeviceGetCount, driver.cuDeviceGetName)


def _fill_a_byte(driver: ctypes.CDLL) -> None:
    driver.cuDevicePrimaryCtxRetain(byref(context := c_void_p()), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemAlloc_v2(byref(memory := c_void_p()), ctypes.c_size_t(1))
    driver.cuMemsetD8_v2(memory, 0, ctypes.c_size_t(1))
    driver.cuCtxSynchronize()
    time.sleep(_SAMPLERS_START)


def _level_zero() -> Found:
    loader = _load("Level Zero's loader", "libze_loader.so.1")
    if result := loader.zeInit(_LEVEL_ZERO_GPUS):
        raise AbsentError(f"the loader found no GPU driver (error {result:#x})")
    return "through Intel's PTI", []


def _rocm() -> Found:
    sdk, runtime = rocm.find_sdk()
    if runtime is None:
        raise AbsentError(f"HIP is not installed, or there is no {rocm.DEVICE_FILE}")
    if not os.access(rocm.DEVICE_FILE, os.R_OK | os.W_OK):
        raise RuntimeError(f"cannot open {rocm.DEVICE_FILE}; join the groups render and video")
    hip = ctypes.CDLL(str(min(runtime.glob("libamdhip64.so*"))))
    if result := hip.hipInit(0):
        raise RuntimeError(f"hipInit failed with error {result}; {_GPU_ACCESS}")
    return f"as a tool of {sdk and sdk.name}", _names(hip.hipGetDeviceCount, hip.hipDeviceGetName)


def _opencl() -> Found:
    with suppress(ImportError):
        import_module("pyopencl")  # It tells its own loader where to find drivers.
    loader = _load("an OpenCL loader", "libOpenCL.so.1", in_packages="pyopencl/.libs/libOpenCL*")
    loader.clCreateContext.restype = c_void_p
    found, count = (c_void_p * _MOST_DEVICES)(), c_uint()
    loader.clGetPlatformIDs(len(found), found, byref(count))
    devices: list[c_void_p] = []
    for platform in list(map(c_void_p, found[: count.value])):
        kinds = ctypes.c_uint64(_ALL_OPENCL_DEVICES)
        if loader.clGetDeviceIDs(platform, kinds, len(found), found, byref(count)) == 0:
            devices += map(c_void_p, found[: count.value])
    if not devices:
        raise AbsentError("the OpenCL loader has no device")
    context = loader.clCreateContext(None, 1, byref(devices[0]), None, None, None)
    if not context:
        raise RuntimeError("no OpenCL context can be made; check the driver")
    loader.clCreateCommandQueue(c_void_p(context), devices[0], ctypes.c_uint64(0), None)

    def text(device: c_void_p, what: int) -> str:
        value = ctypes.create_string_buffer(1024)
        loader.clGetDeviceInfo(device, what, ctypes.c_size_t(len(value)), value, None)
        return value.value.decode(errors="replace")

    names = [f"{text(each, _OPENCL_NAME)}, driver {text(each, _OPENCL_DRIVER)}" for each in devices]
    return "through a loader layer", names


def _nccl() -> Found:
    library = _load("NCCL", "libnccl.so.2", in_packages="nvidia/nccl/lib/libnccl.so.2")
    library.ncclGetVersion(byref(version := c_int()))
    release = f"{version.value // 10000}.{version.value // 100 % 100}.{version.value % 100}"
    if version.value < _OLDEST_NCCL:
        raise RuntimeError(f"NCCL {release} has no profiler interface for us; use 2.27 or later")
    if not os.getenv(nccl.PLUGIN_VARIABLE, "").endswith(
        Path(os.fsdecode(_native.library_path())).name
    ):
        raise RuntimeError(
            "another plugin has NCCL's one profiler slot; "
            f"to take it, set {nccl.PLUGIN_VARIABLE}={os.fsdecode(_native.library_path())}"
        )
    return f"release {release}", []


def _mpi() -> Found:
    names = [f"libmpi.so.{abi}" for abi in (12, 40)]
    library = _load("MPI", *(os.path.join(sys.prefix, "lib", name) for name in names), *names)
    library.MPI_Get_library_version(text := ctypes.create_string_buffer(1 << 14), byref(c_int()))
    mpi._attach()
    return " ".join(text.value.decode(errors="replace").splitlines()[0].split(",")[0].split()), []


ALL = (
    Runtime("telemetry", _telemetry, "libnvidia-ml|libamd_smi|libze_loader", attaches=False),
    Runtime("CUDA", _cuda, r"libcuda\.|libcupti"),
    Runtime("ROCm", _rocm, "libamdhip64|librocprofiler-sdk|libhsa-runtime"),
    Runtime("Intel", _level_zero, "libze_|libpti"),
    Runtime(
        "OpenCL",
        _opencl,
        "libOpenCL|libpocl-|libpocl\\.|opencl|libamdocl|libigdrcl",
        if_silent="use a loader that has layers, such as ocl-icd 2.3 or Khronos's from 2021",
    ),
    Runtime("NCCL", _nccl, "libnccl", attaches=False),
    Runtime("MPI", _mpi, r"libmpi\.", attaches=False),
)
