"""Keeps our descriptors open when the program closes all of its own, as a daemon does.

gRPC cannot survive the loss of its poller, and any library would go on to use a number that is the
program's by then. Untraced these descriptors do not exist, so passing them by changes nothing.
"""

import _socket
import os
import re
import select
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

import wrapt

from otel_gpu import _native
from otel_gpu.sdk.patches import BuiltinWrapper

_EDGE_TRIGGERED = 1 << 31  # Patchers take EPOLLET out of `select`.


@cache
def spare_ours() -> None:
    os.close = _Close(os, "close")
    os.closerange = _CloseRange(os, "closerange")


@cache
def watch_sockets() -> None:
    """From now on, those that are opened for us are ours. So is a patched socket's event loop."""
    _share(_socket)
    _share(select)
    wrapt.register_post_import_hook(_share, "gevent.libev.corecext")


def keep_open_pollers() -> None:
    """Those that gRPC opened before we watched it, for an exporter that the program had made.

    Our calls go through them too. gRPC's are known by an eventfd that they watch edge-triggered.
    """
    kinds = {}
    with suppress(OSError):
        for link in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                kinds[int(link.name)] = os.readlink(link)
    for poller in (number for number, kind in kinds.items() if kind == "anon_inode:[eventpoll]"):
        with suppress(OSError):
            about = Path(f"/proc/self/fdinfo/{poller}").read_text()
            for watched, events in re.findall(r"tfd:\s*(\d+) events:\s*(\w+)", about):
                is_wakeup = kinds.get(int(watched)) == "anon_inode:[eventfd]"
                if is_wakeup and int(events, 16) & _EDGE_TRIGGERED:
                    _native.keep_descriptor(poller)
                    _native.keep_descriptor(int(watched))


def _share(module: ModuleType) -> None:
    _native.share_library(os.fsencode(getattr(module, "__file__", None) or ""))


class _SparingOurs(BuiltinWrapper):
    # Here, since finalisers still close files once this module's names have been cleared.
    _is_ours = staticmethod(_native.is_our_descriptor)
    _at_work_for_us = staticmethod(_native.at_work_for_us)


class _Close(_SparingOurs):
    def __call__(self, fd: int) -> None:
        is_ours = isinstance(fd, int) and 0 <= fd < 2**31 and self._is_ours(fd)
        if not is_ours or self._at_work_for_us():
            self._builtin(fd)


class _CloseRange(_SparingOurs):
    def __call__(self, low: int, high: int, /) -> None:
        if isinstance(low, int) and isinstance(high, int):
            for ours in _native.our_descriptors():
                if low <= ours < high:
                    if low < ours:
                        self._builtin(low, ours)
                    low = ours + 1
        self._builtin(low, high)
