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
from otel_gpu.messages import say
from otel_gpu.vendors import loader

TOOLS_VARIABLE = "ROCP_TOOL_LIBRARIES"
DEVICE_FILE = "/dev/kfd"
_FORCE_VARIABLE = "ROCPROFILER_REGISTER_FORCE_LOAD"
_SDK = "librocprofiler-sdk.so"
_HIP = "libamdhip64.so"
_WHEEL_FOLDERS = ("torch/lib", "_rocm_sdk_core/lib")


def hook(tracer_library: str, *, explain: bool) -> bool:
    """Returns whether it has said why ROCm is not traced. A missing SDK is told if `explain`."""
    tool = str(Path(tracer_library).with_name("libotel_gpu_rocm.so"))
    tools = [each for each in os.getenv(TOOLS_VARIABLE, "").split(":") if each not in ("", tool)]
    sdk, runtime = find_sdk()
    if sdk is None:
        if TOOLS_VARIABLE in os.environ:  # A parent with other packages may have set it.
            os.environ[TOOLS_VARIABLE] = _listed(tools)
        if runtime is not None and explain:
            say(
                f"ROCm is not traced: {runtime} has no {_SDK}; use a ROCm or PyTorch build "
                "that brings rocprofiler-sdk, from ROCm 6.4 on"
            )
        return runtime is not None
    _native.prepare_rocm()
    if not _native.rocm_seen() and _has_started():
        say("ROCm is not traced: it started first; call instrument() before importing a framework")
        return True
    os.environ[TOOLS_VARIABLE] = _listed([*tools, tool])
    if not _is_found_unaided(sdk):
        os.environ.setdefault("ROCPROFILER_REGISTER_LIBRARY", str(sdk))
    _wait_for_pytorchs_profiler()
    return False


def find_sdk() -> tuple[Path | None, Path | None]:
    """The SDK that the program's HIP would load, and the folder of that HIP."""
    for folder in (Path(root, inner) for root in sys.path if root for inner in _WHEEL_FOLDERS):
        if _library_in(folder, _HIP):
            return _library_in(folder, _SDK), folder
    folders = _system_folders()
    runtime = next((folder for folder in folders if _library_in(folder, _HIP)), None)
    sdks = (_library_in(folder, _SDK) for folder in (runtime, *folders) if folder)
    return next(filter(None, sdks), None), runtime if os.path.exists(DEVICE_FILE) else None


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
    return DEVICE_FILE in mapped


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
