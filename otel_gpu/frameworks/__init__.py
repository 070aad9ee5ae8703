"""What an adapter for a framework implements, and what it is given. See docs/adapters.md."""

from types import ModuleType
from typing import Protocol

from opentelemetry.trace import SpanContext


class Host(Protocol):
    """The run of tracing that an adapter is part of. Any thread may call it."""

    @property
    def process_span(self) -> SpanContext:
        """The span that TRACEPARENT names. It is not valid if there is none."""

    def samples(self, trace_id: int, name: str, /) -> bool:
        """Whether the program's sampler keeps a new trace whose root has this name."""

    def want_capture(self, wanted: bool, /) -> None:
        """With OTEL_GPU_CAPTURE=sampled, keeps capture on until it is called with False."""


class Adapter:
    """Follows one framework for one run of tracing. A subclass overrides what it needs."""

    def __init__(self, framework: ModuleType, host: Host) -> None:
        self.framework = framework
        self.host = host

    @staticmethod
    def install(framework: ModuleType) -> None:
        """Makes the changes that stay for good. Once in a process, even if tracing has stopped."""

    def start(self) -> None:
        """Tracing is on, and the program has imported the framework."""

    def tick(self) -> None:
        """Twice a second, on a thread of ours."""

    def before_flush(self) -> None:
        """Ends what is only waiting to be reported."""

    def stop(self) -> None:
        """At uninstrument(), at exit, or after another method has raised."""
