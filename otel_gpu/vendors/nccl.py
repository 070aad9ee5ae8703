"""Has NCCL load the tracer as its profiler, if its one slot for that is free."""

import ctypes
import os
from collections.abc import Iterator

from otel_gpu.messages import SetupError
from otel_gpu.vendors.loader import libraries, load, read_if_there
from otel_gpu.vendors.vendor import Started, Vendor, tracer_library

_PLUGIN_VARIABLE = "NCCL_PROFILER_PLUGIN"
_OLDEST_VERSION = 22700


class Nccl(Vendor):
    name = "NCCL"
    libraries = "libnccl"
    attaches = False

    def hook(self, *, first: bool) -> None:
        if _PLUGIN_VARIABLE not in os.environ and not _site_has_plugin():
            os.environ[_PLUGIN_VARIABLE] = tracer_library()

    def start(self) -> Started:
        nccl = load("NCCL", "libnccl.so.2", in_packages="nvidia/nccl/lib/libnccl.so.2")
        nccl.ncclGetVersion(ctypes.byref(version := ctypes.c_int()))
        release = f"{version.value // 10000}.{version.value // 100 % 100}.{version.value % 100}"
        if version.value < _OLDEST_VERSION:
            raise SetupError(
                f"NCCL {release} has no profiler interface for us", "use 2.27 or later"
            )
        if not os.getenv(_PLUGIN_VARIABLE, "").endswith(os.path.basename(tracer_library())):
            raise SetupError(
                "another plugin has NCCL's one profiler slot",
                f"to take it, set {_PLUGIN_VARIABLE}={tracer_library()}",
            )
        return Started(f"release {release}")


def _site_has_plugin() -> bool:
    """Looks where NCCL would, since setting the variable would override all of these."""
    settings = [os.getenv("NCCL_CONF_FILE") or os.path.expanduser("~/.nccl.conf"), "/etc/nccl.conf"]
    lines = (line for path in settings for line in read_if_there(path).splitlines())
    return (
        any(line.startswith(_PLUGIN_VARIABLE.encode()) for line in lines)
        or any(libraries("libnccl-profiler.so"))
        # NCCL falls back to the network plugin, which may bring a profiler of its own.
        or any(b"ncclProfiler_v" in read_if_there(path) for path in _network_plugins())
    )


def _network_plugins() -> Iterator[str]:
    for name in os.getenv("NCCL_NET_PLUGIN", "libnccl-net.so").split(","):
        yield from libraries(name)
        yield from libraries(f"libnccl-net-{name}.so")
