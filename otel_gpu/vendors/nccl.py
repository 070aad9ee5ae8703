"""Whether NCCL's one profiler slot is free for us."""

import os
from collections.abc import Iterator

from otel_gpu.vendors.loader import libraries, read_if_there

PLUGIN_VARIABLE = "NCCL_PROFILER_PLUGIN"


def site_has_plugin() -> bool:
    """Looks where NCCL would, since setting the variable would override all of these."""
    settings = [os.getenv("NCCL_CONF_FILE") or os.path.expanduser("~/.nccl.conf"), "/etc/nccl.conf"]
    lines = (line for path in settings for line in read_if_there(path).splitlines())
    return (
        any(line.startswith(PLUGIN_VARIABLE.encode()) for line in lines)
        or any(libraries("libnccl-profiler.so"))
        # NCCL falls back to the network plugin, which may bring a profiler of its own.
        or any(b"ncclProfiler_v" in read_if_there(path) for path in _network_plugins())
    )


def _network_plugins() -> Iterator[str]:
    for name in os.getenv("NCCL_NET_PLUGIN", "libnccl-net.so").split(","):
        yield from libraries(name)
        yield from libraries(f"libnccl-net-{name}.so")
