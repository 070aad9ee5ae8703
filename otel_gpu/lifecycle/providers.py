"""The program's tracer and meter providers, and what we add to them."""

import atexit
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_gpu import _native
from otel_gpu.lifecycle.connections import MeterConnection, TracerConnection
from otel_gpu.lifecycle.sampled_spans import SampledSpans
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording
from otel_gpu.schema import SpanName
from otel_gpu.sdk import global_providers, internals, job, private_random, span_fields, stand_ins
from otel_gpu.sdk.parent_contexts import ParentContexts
from otel_gpu.sdk.providers import sdk_provider_in
from otel_gpu.sdk.sampling import sampling_bound

_PLACES = (global_providers.TRACER, global_providers.METER)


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

    def with_shutdown(self, action: Callable[[], None]) -> "SpanWatcher":
        return SpanWatcher(self._flush, action, self._sampled)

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
    """Those that GPU data goes to now: the given ones, or else the current global ones."""

    def __init__(
        self,
        tracer: trace.TracerProvider | None,
        meter: metrics.MeterProvider | None,
        watcher: SpanWatcher,
        recording: Recording | None,
    ) -> None:
        self._given_tracer = self._given_meter = None
        self._watcher = watcher
        self._recording = recording
        self._tracers: list[TracerConnection] = []  # The earlier ones may still have open spans.
        self._meter: MeterConnection | None = None
        self._harmless_sampler: object = None
        self.parent_contexts = ParentContexts()
        self.on_change: Callable[[], None] = self.connect
        self.prefer(tracer, meter)
        for place in _PLACES:
            place.listen(self._changed)

    @property
    def tracer(self) -> Any:
        return sdk_provider_in(self._outer_tracer)

    @property
    def meter(self) -> Any:
        return sdk_provider_in(self._given_meter or metrics.get_meter_provider())

    @property
    def _outer_tracer(self) -> Any:
        return self._given_tracer or trace.get_tracer_provider()

    def prefer(self, tracer: Any, meter: Any) -> None:
        """To the global ones. What the API gives while none is set only stands for those."""
        if tracer is not None and not _stands_for_global(tracer, global_providers.TRACER):
            self._given_tracer = tracer
        if meter is not None and not _stands_for_global(meter, global_providers.METER):
            self._given_meter = meter

    def connect(self) -> None:
        tracer, meter = self.tracer, self.meter
        job.resource_of(tracer)  # A default resource needs threads, which exit refuses.
        is_first = self._meter is None
        if is_new_tracer := not self._tracers or self._tracers[-1].provider is not tracer:
            watcher = self._watcher.with_shutdown(partial(self._shutting_down, tracer))
            self._tracers.append(
                TracerConnection(tracer, watcher, self._recording, self.parent_contexts)
            )
        if is_new_meter := not self._meter or self._meter.provider is not meter:
            if self._meter:
                self.record_metrics()
                self._meter.close()
            self._meter = MeterConnection(meter, self._watcher.force_flush, self._recording)
        if (is_new_tracer or is_new_meter) and not is_first:
            # Handlers run last in, first out, and a new provider's own would close it before ours.
            atexit.unregister(self._stop)
            atexit.register(self._stop)
        self._tracers[-1].look_at_processors()
        self.parent_contexts.forget_old()

    def disconnect(self) -> None:
        for place in _PLACES:
            place.stop_listening(self._changed)
        self.on_change = lambda: None
        atexit.unregister(self._stop)
        for connection in self._tracers:
            connection.close()
        if self._meter:
            self._meter.close()
        self.parent_contexts.close()

    def span_processors(self) -> list[SpanProcessor]:
        """The program's own."""
        return self._tracers[-1].processors_of_the_program()

    def metric_readers(self) -> list[MetricReader]:
        """The program's own."""
        return self._meter.readers_of_the_program() if self._meter else []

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
        """Whether the program has its tracer provider by now, and has not shut it down."""
        return self._tracers[-1].is_open

    def is_foreign(self) -> bool:
        """Whether the program traces through a provider that has no place for our spans."""
        idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
        return not self._tracers[-1].is_known and not isinstance(self.tracer, idle)

    def sampling_bound(self) -> int | None:
        """For the run's thread, which cannot ask the sampler. None if it is not a stock one."""
        return sampling_bound(getattr(self.tracer, "sampler", None))

    def record_metrics(self) -> None:
        if self._meter:
            self._meter.record()

    def flush(self) -> None:
        for provider in (*(one.provider for one in self._tracers[::-1] if one.is_open), self.meter):
            if hasattr(provider, "force_flush"):
                provider.force_flush()

    def flush_recording(self) -> None:
        for connection in self._tracers:
            connection.flush_recording()

    def _changed(self) -> None:
        self.on_change()

    def _stop(self) -> None:
        self._watcher.shutdown()

    def _shutting_down(self, provider: object) -> None:
        if provider is not self.tracer:
            return
        if provider is stand_ins.behind(self._outer_tracer):
            self._stop()
            return
        # A wrapper outlives the provider inside it, as when Logfire is configured again.
        self._watcher.force_flush()
        self._tracers[-1].is_open = False


def _stands_for_global(provider: object, place: global_providers.GlobalProvider) -> bool:
    with internals.switching_off():
        return isinstance(provider, stand_ins.StandIn) or type(provider) is place.unset_class()
    return False
