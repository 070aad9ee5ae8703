"""What otel-gpu needs of each vendor's module. cpp/sources/vendors.h has the native half."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from otel_gpu import _native
from otel_gpu.messages import SetupError

GPU_ACCESS = "check the driver or, in a container, its GPU access"


class AbsentError(SetupError):
    """This machine does not have the runtime, or has no device for it."""


class Started(NamedTuple):
    description: str
    devices: Sequence[str] = ()


class Runtime(Protocol):
    """What `otel-gpu doctor` can check."""

    name: str
    libraries: str  # A pattern for the names of those that are worth showing.
    attaches: bool = True  # Whether the tracer has a source once the runtime has started.
    fix_if_silent: str = ""  # For when it has none, and has reported no problem.

    def start(self) -> Started:
        """Starts it as a program would, so this is for a process of our own only.

        Raises AbsentError, or another SetupError if it is there and does not work.
        """


class Vendor(Runtime, Protocol):
    def hook(self, *, first: bool) -> None:
        """Asks the runtime to load the tracer when the program starts it.

        Raises SetupError if it cannot be traced. What holds for a whole tree of processes is raised
        only in the `first` of them.
        """

    def prepare_run(self, run_id: str) -> Mapping[str, str]:
        """For the programs of `otel-gpu run` that have no Python. Returns the variables that the
        native half reads, without their prefix OTEL_GPU_RUN_."""
        return {}

    def has_driver(self) -> bool:
        """Whether this machine seems to have a GPU of this vendor's. It loads nothing."""
        return False

    def open_devices(self) -> list[_native.Device]:
        """Those that have counters. Like `start`, this is for a process of our own only."""
        return []


def tracer_library() -> str:
    return os.path.abspath(os.fsdecode(_native.library_path()))
