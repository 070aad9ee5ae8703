"""What we add to one tracer provider, and to one meter provider."""

from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import SpanProcessor

from otel_gpu import threads
from otel_gpu.recording.writer import Recording, RecordingSpanProcessor, metric_recorder
from otel_gpu.sdk import (
    backports,
    default_exporters,
    own_objects,
    private_random,
    repeated_exporters,
    span_processors,
)
from otel_gpu.sdk.parent_contexts import ParentContexts
from otel_gpu.sdk.patches import Patches
from otel_gpu.sdk.providers import exporter_of, readers_of


class TracerConnection:
    """It adds nothing to a provider that is not the SDK's."""

    def __init__(
        self,
        provider: Any,
        watcher: SpanProcessor,
        recording: Recording | None,
        contexts: ParentContexts,
    ) -> None:
        self.provider = provider
        self._contexts = contexts
        self._patches = Patches()
        self._processors = span_processors.find(provider)
        self.is_known = self.is_open = self._processors is not None
        self._ours = [watcher]
        self._recorder: SpanProcessor | None = None
        if self._processors:
            if recording:
                with own_objects.making():
                    self._recorder = RecordingSpanProcessor(recording)
                self._ours.append(self._recorder)
            # First, so that at shutdown our last spans find the exporters still open.
            self._processors.set_ours(self._ours)
            if add := getattr(provider, "add_span_processor", None):
                self._patches.replace(provider, "add_span_processor", self._then_looking(add))

    def processors_of_the_program(self) -> list[SpanProcessor]:
        listed = self._processors.of_the_program() if self._processors and self.is_open else []
        return [one for one in listed if not repeated_exporters.is_replaced(one)]

    def look_at_processors(self) -> None:
        """One that takes part in starts needs the contexts of the program's spans from now on."""
        if (
            self._processors
            and self._contexts not in self._ours
            and any(map(span_processors.takes_starts, self.processors_of_the_program()))
        ):
            # Before the watcher, which lets a span's work go.
            self._ours = [self._contexts, *self._ours]
            self._processors.set_ours(self._ours)
            self._contexts.watch_baggage()

    def flush_recording(self) -> None:
        if self._recorder:
            with threads.at_work_for_us():  # So that no other greenlet runs meanwhile.
                self._recorder.force_flush()

    def close(self) -> None:
        self.is_open = False
        self._patches.undo()
        if self._processors:
            self._processors.set_ours(())
        if self._recorder:
            self._recorder.shutdown()

    def _then_looking(self, add: Callable[[SpanProcessor], None]) -> Callable[..., None]:
        def add_span_processor(span_processor: SpanProcessor) -> None:
            add(span_processor)
            self.look_at_processors()

        return add_span_processor


class MeterConnection:
    def __init__(
        self, provider: Any, flush: Callable[[], object], recording: Recording | None
    ) -> None:
        self.provider = provider
        self._patches = Patches()
        self._recorder: MetricReader | None = None
        if (
            recording
            and (recorder := metric_recorder(recording))
            and backports.add_metric_reader(provider, recorder)
        ):
            self._recorder = recorder
            private_random.use_for_exemplars(provider, [recorder])
        if isinstance(provider, MeterProvider):
            shutdown = provider.shutdown

            def flush_and_shut_down(*args: Any, **kwargs: Any) -> object:
                flush()  # Or the readers' last collection would lack the latest work.
                return shutdown(*args, **kwargs)

            self._patches.replace(provider, "shutdown", flush_and_shut_down)

    def readers_of_the_program(self) -> list[MetricReader]:
        return [
            reader
            for reader in readers_of(self.provider)
            if reader is not self._recorder
            and not default_exporters.is_resting(exporter_of(reader))
            and not repeated_exporters.is_replaced(reader)
        ]

    def record(self) -> None:
        if self._recorder:
            self._recorder.collect()

    def close(self) -> None:
        self._patches.undo()
        if recorder := self._recorder:
            backports.remove_metric_reader(self.provider, recorder)
            self._recorder = None
