"""Loads each adapter when the program imports its framework, and contains its errors."""

from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import EntryPoint
from types import ModuleType

import wrapt
from opentelemetry.trace import SpanContext

from otel_gpu.frameworks import Adapter, Host
from otel_gpu.frameworks.mirror import mirror
from otel_gpu.messages import say
from otel_gpu.sdk.entry_points import entry_points

_GROUP = "otel_gpu.frameworks"


class Adapters:
    """Those of one run. It has no lock, as a signal handler or a forked child may call it."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._running: list[_Running] = []
        self._stopped = False

    def start(self) -> None:
        points = entry_points(group=_GROUP)
        if not any(point.value.startswith("otel_gpu.") for point in points):
            say(
                "PyTorch's steps and backward passes are not traced: otel-gpu's entry points are "
                "missing, so install it again",
                once="entry points",
            )
        for point in points:
            wrapt.register_post_import_hook(partial(self._load, point), point.name)

    def tick(self) -> None:
        for each in self._running.copy():
            each.call(each.adapter.tick)

    def before_flush(self) -> None:
        for each in self._running.copy():
            each.call(each.adapter.before_flush)

    def stop(self) -> None:
        self._stopped = True
        for each in self._running.copy():
            self.remove(each)

    def remove(self, running: "_Running") -> None:
        try:
            self._running.remove(running)
        except ValueError:  # Another thread is stopping it.
            return
        running.call(running.adapter.stop)
        self.update_wanted()

    def update_wanted(self) -> None:
        mirror(lambda: any(each.wanted for each in self._running.copy()), self.host.want_capture)

    def _load(self, point: EntryPoint, framework: ModuleType) -> None:
        kind = _install(point, framework)
        if kind is None or self._stopped:
            return
        try:
            running = _Running(self, point, kind, framework)
        except Exception as error:
            _say_failed(point, error)
            return
        running.call(running.adapter.start)
        # Only now may other threads call it, so that they never find it half started.
        self._running.append(running)
        if running.failed or self._stopped:
            self.remove(running)
        else:
            self.update_wanted()


class _Running:
    """One adapter, and the Host that it sees: what it asks for is joined with the others'."""

    def __init__(
        self, adapters: Adapters, point: EntryPoint, kind: type[Adapter], framework: ModuleType
    ) -> None:
        self._adapters = adapters
        self._point = point
        self.wanted = self.failed = False
        self.adapter = kind(framework, self)

    def call(self, method: Callable[[], None]) -> None:
        try:
            method()
        except Exception as error:
            self.failed = True
            _say_failed(self._point, error)
            self._adapters.remove(self)

    @property
    def process_span(self) -> SpanContext:
        return self._adapters.host.process_span

    def samples(self, trace_id: int, name: str, /) -> bool:
        return self._adapters.host.samples(trace_id, name)

    def want_capture(self, wanted: bool, /) -> None:
        self.wanted = wanted
        self._adapters.update_wanted()


@cache
def _install(point: EntryPoint, framework: ModuleType) -> type[Adapter] | None:
    try:
        kind = point.load()
        if not (isinstance(kind, type) and issubclass(kind, Adapter)):
            raise TypeError("it is not a subclass of otel_gpu.frameworks.Adapter")
        kind.install(framework)
    except Exception as error:
        _say_failed(point, error)
        return None
    return kind


def _say_failed(point: EntryPoint, error: Exception) -> None:
    topic = f"the adapter {point.value} for {point.name}"
    say(" ".join(f"{topic} is switched off: {error!r}".split()), once=topic)
