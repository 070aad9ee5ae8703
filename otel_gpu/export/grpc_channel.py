"""A gRPC channel with a stock exporter's settings, in a process that may fork."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from otel_gpu import _native, threads
from otel_gpu.export import descriptors
from otel_gpu.export.fork_gate import between_forks
from otel_gpu.sdk.exporters import GrpcSettings


@cache
def adopt_grpc() -> None:
    """From now on its threads take no signal, and the program does not close its descriptors."""
    for name, module in sys.modules.copy().items():
        if not name.startswith("grpc."):
            continue
        names = getattr(module, "__dict__", {})
        if str(names.get("__file__")).endswith(".so"):
            _native.adopt_library(os.fsencode(names["__file__"]))
        if names.get("threading") is threading:
            names["threading"] = _UnpatchedForUs()
    descriptors.keep_open_pollers()


class _UnpatchedForUs:
    """Stands for `threading`. A fork cancels our call from the program's thread, and then waits.

    If they shared a patched lock, the call would wait in turn for that thread's event loop.
    """

    def __getattr__(self, name: str) -> Any:
        is_lock = name in ("Condition", "Lock", "RLock")
        for_us = is_lock and _native.at_work_for_us() and threads.is_patched()
        return getattr(threads if for_us else threading, name)


class Channel:
    def __init__(self, settings: GrpcSettings) -> None:
        adopt_grpc()
        self._target = settings.endpoint
        self._credentials = settings.credentials
        self._borrowed = settings.borrowed_channel
        self._settings = {
            "options": (*settings.options, ("grpc.use_local_subchannel_pool", 1)),
            "compression": settings.compression,
        }
        # By process id, opened at first use. A parent's is not safe even to close.
        self._open: dict[int, Any] = {}

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        """As that of `grpc.Channel`, so that generated stubs can use it."""
        return lambda request, **options: between_forks(
            lambda: self._call(method, coding, request, options), self._close
        )

    def _call(
        self, method: str, coding: dict[str, Any], request: object, options: dict[str, Any]
    ) -> Any:
        import grpc

        channel = self._open.get(os.getpid())
        if channel is None:
            channel = self._open[os.getpid()] = self._borrowed or (
                grpc.insecure_channel(self._target, **self._settings)
                if self._credentials is None
                else grpc.secure_channel(self._target, self._credentials, **self._settings)
            )
        try:
            return channel.unary_unary(method, **coding)(request, **options)
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                self._close()  # Or gRPC's own backoff would outlast a collector's restart.
            raise

    def _close(self) -> None:
        if channel := self._open.pop(os.getpid(), None):
            channel.close()
