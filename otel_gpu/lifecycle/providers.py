"""The program's tracer and meter providers, and what we add to them."""

from collections.abc import Callable
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_gpu import _native
from otel_gpu.lifecycle.sampled_spans import SampledSpans
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording, RecordingSpanProcessor, metric_recorder
from otel_gpu.schema import SpanName
from otel_gpu.sdk import internals, job, private_random, span_fields, span_processors
from otel_gpu.sdk.providers import readers_of
from otel_gpu.sdk.sampling import sampling_bound


def _keep_links(span: ReadableSpan) -> None:
    ids = [link.context for link in span.links if link.context and link.context.is_valid]
    _native.span_linked(span.context.span_id, [(one.trace_id, one.span_id) for one in ids])


class SpanWatcher(SpanProcessor):
    """Tells the tracer when spans end, and follows the provider's flush and shutdown."""

    def __init__(
        self, flush: Callable[[float], object], stop: Callable[[], None], sampled: SampledSpans
    ) -> None:
        self._sampled = sampled
        self._flush = flush
        self._stop = stop
        self._note_start, self._note_end = _native.processor_hooks(
            _keep_links, span_fields.getters()
        )
        # Each Python frame here would cost every span of the program. `id` just does nothing.
        setattr(self, internals.ON_ENDING, id)
        if not _native.options().only_sampled:
            vars(self).update(on_start=self._note_start, on_end=self._note_end)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self._note_start(span)
        if span.context.trace_flags.sampled:
            self._sampled.span_started(span)

    def on_end(self, span: ReadableSpan) -> None:
        self._note_end(span)
        self._sampled.span_ended(span.context.span_id)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        # The program's own spans come next, so we neither use up the time nor report failure.
        self._flush(min(timeout_millis / 2000, 1.0))
        return True

    def shutdown(self) -> None:
        self._stop()


class Providers:
    """Where none is given the global one is used, which the program may set only later."""

    def __init__(
        self,
        tracer: trace.TracerProvider | None,
        meter: metrics.MeterProvider | None,
        watcher: SpanWatcher,
        recording: Recording | None,
    ) -> None:
        self._tracer = tracer
        self._meter = meter
        self._watcher = watcher
        self._recording = recording
        self._processors: span_processors.SpanProcessors | None = None
        self._our_processors: list[SpanProcessor] = []
        self._metric_recorder: MetricReader | None = None
        self._harmless_sampler: object = None

    @property
    def tracer(self) -> Any:
        return self._tracer or trace.get_tracer_provider()

    @property
    def meter(self) -> Any:
        return self._meter or metrics.get_meter_provider()

    def connect(self) -> None:
        job.resource_of(self.tracer)  # A default resource needs threads, which exit refuses.
        if not self._processors and (found := span_processors.find(self.tracer)):
            self._processors = found
            self._our_processors.append(self._watcher)
            if self._recording:
                self._our_processors.append(RecordingSpanProcessor(self._recording))
            # First, so that at shutdown our last spans find the exporters still open.
            found.set_ours(self._our_processors)
        if (
            self._recording
            and not self._metric_recorder
            and hasattr(self.meter, "add_metric_reader")
            and (recorder := metric_recorder(self._recording))
        ):
            self._metric_recorder = recorder
            self.meter.add_metric_reader(recorder)
            private_random.use_for_exemplars(self.meter, [recorder])

    def disconnect(self) -> None:
        if self._processors:
            self._processors.set_ours(())
        for processor in self._our_processors:
            processor.shutdown()
        if self._metric_recorder:
            self.meter.remove_metric_reader(self._metric_recorder)

    def span_processors(self) -> list[SpanProcessor]:
        """The program's own."""
        return self._processors.of_the_program() if self._processors else []

    def metric_readers(self) -> list[MetricReader]:
        """The program's own."""
        return [reader for reader in readers_of(self.meter) if reader is not self._metric_recorder]

    def samples(self, trace_id: int, name: str = SpanName.WORK) -> bool:
        """Whether to keep a trace that has no application span at its root."""
        sampler: Any = getattr(self.tracer, "sampler", None)
        if sampler is None:
            return True
        try:
            if sampler is not self._harmless_sampler and private_random.sampler_draws(sampler):
                say(
                    "the sampler draws from the program's `random`, so it is not asked, and steps "
                    "and work under no span are kept; give it a random.Random() of its own",
                    once="sampler draws",
                )
                return True
            self._harmless_sampler = sampler
            return bool(sampler.should_sample(Context(), trace_id, name).decision.is_sampled())
        except Exception as error:  # It would take every other span in the queue with it.
            say(f"the sampler failed, so work under no span is kept: {error!r}", once="sampler")
            return True

    def is_connected(self) -> bool:
        """Whether the program has its tracer provider by now."""
        return bool(self._our_processors)

    def sampling_bound(self) -> int | None:
        """For the run's thread, which cannot ask the sampler. None if it is not a stock one."""
        return sampling_bound(getattr(self.tracer, "sampler", None))

    def record_metrics(self) -> None:
        if self._metric_recorder:
            self._metric_recorder.collect()

    def flush(self) -> None:
        for provider in (self.tracer, self.meter):
            if hasattr(provider, "force_flush"):
                provider.force_flush()

    def flush_recording(self) -> None:
        for processor in self._our_processors:
            processor.force_flush()
