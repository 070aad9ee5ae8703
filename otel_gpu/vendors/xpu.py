"""Traces Intel's GPUs, ITT ranges and oneCCL from the moment that the program uses them."""

import os
import re
from collections.abc import Mapping
from functools import cache

import wrapt

from otel_gpu import _native
from otel_gpu.messages import say
from otel_gpu.vendors import loader
from otel_gpu.vendors.vendor import AbsentError, Started, Vendor, tracer_library

_DRIVERS = ("libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1")
_ONLY_GPUS = 1
_NATIVE = _native.vendors()["Intel"]


class Intel(Vendor):
    name = "Intel"
    libraries = "libze_|libpti"

    def hook(self, *, first: bool) -> None:
        if not os.getenv("INTEL_LIBITTNOTIFY64"):  # It names one tool, such as VTune's.
            os.environ["INTEL_LIBITTNOTIFY64"] = tracer_library()
        os.environ.setdefault("PTILOG_LEVEL", "off")  # Its warnings go to the program's stdout.
        # In its other modes PTI starts early, and our zesInit would then switch its tracing off.
        if os.getenv("PTI_COLLECTION_MODE"):
            os.environ.setdefault("PTI_SYSMAN_ZESINIT", "1")
        if _native.options().counters or _native.options().stalls:
            _ask_for_metrics()
        if _NATIVE.prepare():
            _share_pti_with_pytorch()

    def prepare_run(self, run_id: str) -> Mapping[str, str]:
        if self.has_driver():
            _preload(tracer_library())  # Level Zero has no variable that loads a tool.
        return {}

    def has_driver(self) -> bool:
        drivers = (path for name in _DRIVERS for path in loader.libraries(name))
        return bool(os.getenv("ZE_ENABLE_ALT_DRIVERS")) or any(drivers)

    def open_devices(self) -> list[_native.Device]:
        _ask_for_metrics()
        return _NATIVE.open_devices()

    def start(self) -> Started:
        if result := loader.load("Level Zero's loader", "libze_loader.so.1").zeInit(_ONLY_GPUS):
            raise AbsentError(f"the loader found no GPU driver (error {result:#x})")
        return Started("through Intel's PTI")


def _ask_for_metrics() -> None:
    """Level Zero reads this as it starts."""
    os.environ.setdefault("ZET_ENABLE_METRICS", "1")


def _preload(library: str) -> None:
    preloaded = re.findall(r"[^ :]+", os.getenv("LD_PRELOAD", ""))
    if re.search("[ :]", library):
        say(f"only Python programs are traced on Intel GPUs: LD_PRELOAD cannot name {library}")
    elif library not in preloaded:
        os.environ["LD_PRELOAD"] = ":".join([*preloaded, library])


@cache
def _share_pti_with_pytorch() -> None:
    wrapt.register_post_import_hook(lambda _: _NATIVE.prepare(), "torch.autograd")
