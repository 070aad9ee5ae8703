"""Traces Intel's GPUs, ITT ranges and oneCCL from the moment that the program uses them."""

import os
import re
from functools import cache

import wrapt

from otel_gpu import _native
from otel_gpu.messages import say
from otel_gpu.vendors import loader

_DRIVERS = ("libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1")


def hook(library: str) -> None:
    if not os.getenv("INTEL_LIBITTNOTIFY64"):  # It names one collector, such as VTune's.
        os.environ["INTEL_LIBITTNOTIFY64"] = library
    os.environ.setdefault("PTILOG_LEVEL", "off")  # Its warnings go to the program's stdout.
    # In its other modes PTI starts early, and our zesInit would then switch its tracing off.
    if os.getenv("PTI_COLLECTION_MODE"):
        os.environ.setdefault("PTI_SYSMAN_ZESINIT", "1")
    if _native.options().counters or _native.options().stalls:
        ask_for_metrics()
    if _native.prepare_xpu():
        _share_pti_with_pytorch()


def ask_for_metrics() -> None:
    """Level Zero reads this as it starts."""
    os.environ.setdefault("ZET_ENABLE_METRICS", "1")


def has_driver() -> bool:
    drivers = (path for name in _DRIVERS for path in loader.libraries(name))
    return bool(os.getenv("ZE_ENABLE_ALT_DRIVERS")) or any(drivers)


def preload(library: str) -> None:
    """For child programs with no Python: Level Zero has no variable that loads a tool."""
    if not has_driver():
        return
    preloaded = re.findall(r"[^ :]+", os.getenv("LD_PRELOAD", ""))
    if re.search("[ :]", library):
        say(f"only Python programs are traced on Intel GPUs: LD_PRELOAD cannot name {library}")
    elif library not in preloaded:
        os.environ["LD_PRELOAD"] = ":".join([*preloaded, library])


@cache
def _share_pti_with_pytorch() -> None:
    wrapt.register_post_import_hook(lambda _: _native.prepare_xpu(), "torch.autograd")
