"""Puts our span processors ahead of the program's. The SDK can only append one, and remove none."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

from otel_gpu.sdk import internals
from otel_gpu.sdk.patches import Patches
from otel_gpu.sdk.providers import processors_of


class SpanProcessors(Protocol):
    """Those of one tracer provider."""

    def of_the_program(self) -> list[SpanProcessor]: ...

    def set_ours(self, ours: Sequence[SpanProcessor]) -> None:
        """They take the place of those that were set before."""


def find(tracer_provider: object) -> SpanProcessors | None:
    """None for a provider that is not the SDK's."""
    if internals.SPAN_PROCESSORS.find(tracer_provider) is not None and (
        lock := internals.SPAN_PROCESSORS_LOCK.find(tracer_provider)
    ):
        return _Listed(tracer_provider, lock)
    if isinstance(tracer_provider, TracerProvider):
        tracer = tracer_provider.get_tracer("otel_gpu")
        if combined := internals.COMBINED_SPAN_PROCESSOR.find(tracer):
            return _Combined(combined)
    return None


def takes_starts(processor: object) -> bool:
    """Whether it does anything while a span can still change."""
    return any(_has_own(processor, method) for method in ("on_start", internals.ON_ENDING))


def takes_ends(processor: object) -> bool:
    return _function(processor, "on_end") is not SpanProcessor.on_end


def _has_own(processor: object, method: str) -> bool:
    stock = (SpanProcessor, BatchSpanProcessor, SimpleSpanProcessor)
    return _function(processor, method) not in (None, *(getattr(s, method, None) for s in stock))


def _function(processor: object, method: str) -> object:
    bound = getattr(processor, method, None)
    return getattr(bound, "__func__", bound)


class _Listed:
    def __init__(self, tracer_provider: object, lock: Any) -> None:
        self._provider = tracer_provider
        self._lock = lock
        self._ours: Sequence[SpanProcessor] = ()

    def of_the_program(self) -> list[SpanProcessor]:
        ours = set(map(id, self._ours))
        return [one for one in processors_of(self._provider) if id(one) not in ours]

    def set_ours(self, ours: Sequence[SpanProcessor]) -> None:
        with self._lock:
            theirs = self.of_the_program()
            self._ours = (*self._ours, *ours)  # So that no other thread takes one for theirs.
            internals.SPAN_PROCESSORS.set(self._provider, (*ours, *theirs))


class _Combined:
    """Needs only the public methods of the one processor that stands for all of a provider's."""

    def __init__(self, combined: SpanProcessor) -> None:
        self._combined = combined
        self._theirs = TracerProviderProcessors(combined)
        self._patches = Patches()

    def of_the_program(self) -> list[SpanProcessor]:
        return [self._theirs]

    def set_ours(self, ours: Sequence[SpanProcessor]) -> None:
        self._patches.undo()
        for name in ("on_start", "on_end", "force_flush", "shutdown") if ours else ():
            methods = [getattr(processor, name) for processor in (*ours, self._combined)]
            self._patches.replace(self._combined, name, _calling_each(methods))


class TracerProviderProcessors(SpanProcessor):
    """The program's processors as one. Messages show this class's name."""

    def __init__(self, combined: SpanProcessor) -> None:
        for name in ("on_start", internals.ON_ENDING, "on_end", "force_flush"):
            if method := getattr(combined, name, None):
                setattr(self, name, method)


def _calling_each(methods: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        results = [method(*args, **kwargs) for method in methods]
        return results[-1]

    return call
