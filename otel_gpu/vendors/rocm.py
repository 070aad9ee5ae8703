"""Has rocprofiler-sdk load the tracer, where that is safe: asked for a tool, ROCm aborts the
program if it cannot load the SDK."""

import ctypes
import os
import re
import sys
from functools import cache
from pathlib import Path

import wrapt

from otel_gpu import _native
from otel_gpu.messages import SetupError
from otel_gpu.vendors import loader
from otel_gpu.vendors.device_names import device_names
from otel_gpu.vendors.vendor import GPU_ACCESS, AbsentError, Started, Vendor, tracer_library

_TOOLS_VARIABLE = "ROCP_TOOL_LIBRARIES"
_DEVICE_FILE = "/dev/kfd"
_FORCE_VARIABLE = "ROCPROFILER_REGISTER_FORCE_LOAD"
_SDK = "librocprofiler-sdk.so"
_HIP = "libamdhip64.so"
_WHEEL_FOLDERS = ("torch/lib", "_rocm_sdk_core/lib")
_NATIVE = _native.vendors()["ROCm"]


class Rocm(Vendor):
    name = "ROCm"
    libraries = "libamdhip64|librocprofiler-sdk|libhsa-runtime"

    def hook(self, *, first: bool) -> None:
        tool = str(Path(tracer_library()).with_name("libotel_gpu_rocm.so"))
        tools = [
            each for each in os.getenv(_TOOLS_VARIABLE, "").split(":") if each not in ("", tool)
        ]
        sdk, runtime = _find_sdk()
        if sdk is None:
            if _TOOLS_VARIABLE in os.environ:  # A parent with other packages may have set it.
                os.environ[_TOOLS_VARIABLE] = _listed(tools)
            if runtime is not None and first:
                raise SetupError(
                    f"ROCm is not traced: {runtime} has no {_SDK}",
                    "use a ROCm or PyTorch build that brings rocprofiler-sdk, from ROCm 6.4 on",
                )
            return
        _NATIVE.prepare()
        if not _NATIVE.seen() and _has_started():
            raise SetupError(
                "ROCm is not traced: it started first",
                "call instrument() before importing a framework",
            )
        os.environ[_TOOLS_VARIABLE] = _listed([*tools, tool])
        if not _is_found_unaided(sdk):
            os.environ.setdefault("ROCPROFILER_REGISTER_LIBRARY", str(sdk))
        _wait_for_pytorchs_profiler()

    def has_driver(self) -> bool:
        return os.path.exists(_DEVICE_FILE)

    def open_devices(self) -> list[_native.Device]:
        sdk, _ = _find_sdk()
        return _NATIVE.open_devices([os.fsencode(sdk)]) if sdk else []

    def start(self) -> Started:
        sdk, runtime = _find_sdk()
        if runtime is None:
            raise AbsentError(f"HIP is not installed, or there is no {_DEVICE_FILE}")
        if not os.access(_DEVICE_FILE, os.R_OK | os.W_OK):
            raise SetupError(f"cannot open {_DEVICE_FILE}", "join the groups render and video")
        hip = ctypes.CDLL(str(_library_in(runtime, _HIP)))
        if result := hip.hipInit(0):
            raise SetupError(f"hipInit failed with error {result}", GPU_ACCESS)
        return Started(
            f"as a tool of {sdk and sdk.name}",
            device_names(hip.hipGetDeviceCount, hip.hipDeviceGetName),
        )


def _find_sdk() -> tuple[Path | None, Path | None]:
    """The SDK that the program's HIP would load, and the folder of that HIP."""
    for folder in (Path(root, inner) for root in sys.path if root for inner in _WHEEL_FOLDERS):
        if _library_in(folder, _HIP):
            return _library_in(folder, _SDK), folder
    folders = _system_folders()
    runtime = next((folder for folder in folders if _library_in(folder, _HIP)), None)
    sdks = (_library_in(folder, _SDK) for folder in (runtime, *folders) if folder)
    return next(filter(None, sdks), None), runtime if os.path.exists(_DEVICE_FILE) else None


def _system_folders() -> list[Path]:
    installed = [os.getenv("ROCM_PATH"), "/opt/rocm"]
    return [
        *(Path(path).parent for name in (_HIP, _SDK) for path in loader.libraries(name)),
        *(Path(root, "lib") for root in installed if root),
    ]


def _is_found_unaided(sdk: Path) -> bool:
    """By any ROCm that we or a child may load. It looks beside itself and on the loader's path,
    and only for the plain name, which wheels may lack."""
    if sdk.name != _SDK:
        return False
    return any(loader.libraries(_SDK)) or all(
        (folder / _SDK).exists() for folder in _system_folders() if _library_in(folder, _HIP)
    )


def _library_in(folder: Path, name: str) -> Path | None:
    return min(folder.glob(f"{name}*"), default=None) if os.path.isdir(folder) else None


def _listed(tools: list[str]) -> str:
    """The SDK ignores what follows the last colon."""
    return "".join(f"{tool}:" for tool in tools)


def _has_started() -> bool:
    """After which the SDK takes no more tools."""
    mapped = os.fsdecode(Path("/proc/self/maps").read_bytes())
    if loaded := re.search(rf"/.*/{re.escape(_SDK)}[.\d]*$", mapped, re.MULTILINE):
        status = ctypes.c_int()
        ctypes.CDLL(loaded[0], os.RTLD_NOLOAD).rocprofiler_is_initialized(ctypes.byref(status))
        if status.value:
            return True
    return _DEVICE_FILE in mapped


@cache
def _wait_for_pytorchs_profiler() -> None:
    """The first library with GPU code would start the SDK, before PyTorch's own tool is loaded, and
    torch.profiler would record nothing. So we do not ask for it while PyTorch loads its libraries.
    """
    if _FORCE_VARIABLE in os.environ:
        return
    wrapt.register_post_import_hook(
        lambda _: os.environ.update({_FORCE_VARIABLE: "0"}), "torch._utils"
    )
    wrapt.register_post_import_hook(lambda _: os.environ.pop(_FORCE_VARIABLE, None), "torch._C")
