"""Finds devices. A vendor's file, and with it the binding, is imported only when it is asked."""

import ctypes
import os
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

from otel_gpu import threads
from otel_gpu.devices.readings import Device

VENDORS = ("nvidia", "amd", "intel")


def vendors_of(device_id: str) -> tuple[str, ...]:
    """Those that may know a device by this `hw.id`."""
    if device_id.startswith(("GPU-", "MIG-")):
        return ("nvidia",)
    return () if device_id.startswith(("opencl-", "cuda-")) else ("amd", "intel")


class Discovery:
    def __init__(self) -> None:
        self._locks = {vendor: threads.Lock() for vendor in VENDORS}
        self.failures: dict[str, str] = {}

    def find(self, vendor: str, wanted: str | None) -> list[Device]:
        """The device of that id, or all. Most machines lack most vendors, so this never raises."""
        try:
            with self._locks[vendor]:  # Not every library may be started from two threads.
                if vendor == "amd":
                    _require_amd_library()
                return list(import_module(f"otel_gpu.devices.{vendor}").devices(wanted))
        except Exception as error:
            self.failures[vendor] = " ".join(str(error).split())
            return []


def _require_amd_library() -> None:
    """Without it, importing amdsmi prints to the program's stdout. It looks in these places."""
    spec = find_spec("amdsmi")
    if spec is None:
        raise ImportError("No module named 'amdsmi'")
    roots = (os.getenv("ROCM_HOME"), os.getenv("ROCM_PATH", "/opt/rocm"))
    home, rocm = (os.path.join(root, "lib") if root else "" for root in roots)
    first = home or (rocm if "ROCM_PATH" in os.environ else "")
    for folder in (first, "", os.path.dirname(spec.origin or ""), rocm):
        with suppress(OSError):
            ctypes.CDLL(os.path.join(folder, "libamd_smi.so"))
            return
    raise OSError("libamd_smi.so not found")
