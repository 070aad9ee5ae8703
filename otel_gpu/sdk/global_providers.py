"""The API's global providers. Each can be set only once, and nobody is told when."""

import sys
from collections.abc import Callable
from typing import Any

from opentelemetry import metrics, trace

from otel_gpu.messages import say
from otel_gpu.sdk import internals


class GlobalProvider:
    """The place of one signal's provider."""

    def __init__(
        self,
        get: Callable[[], Any],
        set_: Callable[[Any], None],
        once: internals.Name,
        proxy: internals.Name,
    ) -> None:
        self.get = get
        self._set = set_
        self._once = once
        self._proxy = proxy
        self._module = sys.modules[set_.__globals__["__name__"]]  # Its `__module__` is rewritten.
        self._listeners: list[Callable[[], None]] = []
        self._watched: object = None

    def unset_class(self) -> type:
        """That of what the API gives while none is set. Raises UnknownReleaseError."""
        return type(self._proxy.get(self._module))

    def hold_open(self, provider: object) -> None:
        """Sets it, and leaves the one chance to set another. Raises UnknownReleaseError."""
        once = type(self._once.get(self._module))
        self._once.set(self._module, once())
        self._set(provider)
        self._once.set(self._module, once())

    def listen(self, listener: Callable[[], None]) -> None:
        """It is called as soon as the provider is set, before those that listened earlier."""
        self._listeners.append(listener)
        with internals.switching_off():
            self._watch(self._once.get(self._module))

    def stop_listening(self, listener: Callable[[], None]) -> None:
        if listener in self._listeners:
            self._listeners.remove(listener)

    def _watch(self, once: Any) -> None:
        """Not the setter itself, which programs import by name."""
        if once is self._watched:
            return
        self._watched = once
        do_once = once.do_once

        def do_once_and_tell(action: Callable[[], None]) -> bool:
            if did := bool(do_once(action)):
                self._tell()
            return did

        once.do_once = do_once_and_tell

    def _tell(self) -> None:
        for listener in self._listeners[::-1]:
            try:
                listener()
            except Exception as error:  # This is the program's own call.
                say(f"not all data follows the program's provider: {error!r}", once="follow")


TRACER = GlobalProvider(
    trace.get_tracer_provider,
    trace.set_tracer_provider,
    internals.TRACER_SET_ONCE,
    internals.UNSET_TRACER_PROVIDER,
)
METER = GlobalProvider(
    metrics.get_meter_provider,
    metrics.set_meter_provider,
    internals.METER_SET_ONCE,
    internals.UNSET_METER_PROVIDER,
)


def logger() -> GlobalProvider | None:
    """None if the API of logs is not loaded. Importing it could warn."""
    for name in internals.LOGS_MODULES:
        if set_ := getattr(sys.modules.get(name), "set_logger_provider", None):
            get = sys.modules[name].get_logger_provider
            return GlobalProvider(
                get, set_, internals.LOGGER_SET_ONCE, internals.UNSET_LOGGER_PROVIDER
            )
    return None
