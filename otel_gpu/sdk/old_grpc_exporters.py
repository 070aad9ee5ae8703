"""Before SDK 1.40 a gRPC exporter opens its channel, and forgets the settings that it took.

So we note them as it does. An exporter that was made before otel-gpu was imported lends us the
channel itself: to guess its settings could send its headers without TLS.
"""

import os
import threading
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import wrapt

from otel_gpu import threads
from otel_gpu.sdk import internals

FORGET_SETTINGS = internals.GRPC_CHANNEL.is_in_this_release
_FIRST_PROCESS = os.getpid()


class ChannelSettings(NamedTuple):
    credentials: Any = None
    options: Any = None
    compression: Any = None


_noted: WeakKeyDictionary[object, ChannelSettings] = WeakKeyDictionary()


def noted_settings(exporter: object) -> ChannelSettings | None:
    return _noted.get(internals.GRPC_CHANNEL.get(exporter))


def borrow_channel(exporter: object) -> "BorrowedChannel":
    channel = internals.GRPC_CHANNEL.get(exporter)
    if not isinstance(channel, _KeptOpen):
        channel = _KeptOpen(channel)
        internals.GRPC_CHANNEL.set(exporter, channel)
    return BorrowedChannel(channel)


class _KeptOpen:
    """An exporter closes its channel at shutdown, when our last request may still be on its way."""

    def __init__(self, channel: Any) -> None:
        self._open = channel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._open, name)

    def close(self) -> None:
        pass


class BorrowedChannel:
    """For one thread's calls. Closing it ends only the call that is under way."""

    def __init__(self, channel: Any) -> None:
        self._lent = channel
        self._last_call: Any = None

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        def call(request: object, **options: Any) -> Any:
            plain_call = self._lent.unary_unary(method, **coding)
            # A call that can be cancelled needs a thread of gRPC's. Python may refuse one at exit,
            # and in a forked child gRPC may take its parent's for its own. Once patched, it is
            # a greenlet on our thread, which stops while it holds the channel's lock.
            if (
                os.getpid() != _FIRST_PROCESS
                or not threading.main_thread().is_alive()
                or threads.is_patched()
            ):
                return plain_call(request, **options)
            self._last_call = plain_call.future(request, **options)
            return self._last_call.result()

        return call

    def close(self) -> None:
        if self._last_call is not None:
            self._last_call.cancel()


def _note_settings(module: ModuleType) -> None:
    def noting(open_channel: Any, *no_credentials: None) -> Any:
        @wraps(open_channel)
        def open_and_note(target: str, *args: Any, **kwargs: Any) -> Any:
            channel = open_channel(target, *args, **kwargs)
            _noted[channel] = ChannelSettings(*no_credentials, *args, **kwargs)
            return channel

        return open_and_note

    vars(module).update(
        insecure_channel=noting(module.insecure_channel, None),
        secure_channel=noting(module.secure_channel),
    )


# At import, because programs make their exporters before they call `instrument()`.
if FORGET_SETTINGS:
    wrapt.register_post_import_hook(_note_settings, internals.GRPC_EXPORTER_MODULE)
