"""Serves a tracer provider's processors with GPU spans."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opentelemetry import context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult

from otel_gpu.export.outbox import Outbox, Request, Sender
from otel_gpu.export.transport import direct_sender
from otel_gpu.sdk import backports, internals, objects, span_processors
from otel_gpu.sdk.parent_contexts import ParentContexts
from otel_gpu.sdk.private_random import privately
from otel_gpu.sdk.span_starts import calling_processor, start_and_finish

_SPANS_PER_EXPORT = 512
_LONGEST_TRY = 120.0


class SpanRoutes:
    """Each processor has an outbox of its own, but for those that take part in a span's start.

    They may change a span, so they share one outbox that comes before all the others.
    """

    def __init__(
        self,
        provider: object,
        contexts: ParentContexts,
        make_outbox: Callable[[Sender, bool], Outbox],
    ) -> None:
        self.provider = provider
        self._contexts = contexts
        self._make_outbox = make_outbox
        self._processors: dict[int, Any] = {}
        self._starters: StartingSender | None = None
        self._first: list[Outbox] = []
        self._others: list[Outbox] = []
        self._divertible: list[_Divertible] = []
        self._put_late: Callable[[Request], None] | None = None

    @property
    def stages(self) -> tuple[list[Outbox], list[Outbox]]:
        """The first fills the second, so wait for them in this order."""
        return self._first, self._others

    @property
    def has_destination(self) -> bool:
        return any(map(span_processors.takes_ends, list(self._processors.values())))

    def serves_any_but(self, processors: Iterable[Any]) -> bool:
        return bool(self._processors.keys() - map(id, processors))

    def update(self, processors: Iterable[Any], resource: Resource) -> None:
        for processor in processors:
            if id(processor) in self._processors:
                continue
            self._processors[id(processor)] = processor
            if not span_processors.takes_starts(processor):
                self._others.append(self._outbox_for(sender_for(processor, resource)))
                continue
            if not self._starters:
                self._starters = StartingSender(
                    self.provider, resource, self._contexts, self._put_to_others
                )
                self._first.append(self._outbox_for(self._starters))
            self._starters.add(processor)

    def put(self, request: Request) -> None:
        for outbox in self._first or self._others:
            outbox.put(request)

    def divert(self, take: Callable[[Request], None]) -> None:
        """Tries no destination again, and gives `take` each request that has not arrived."""
        taken: dict[int, object] = {}

        def take_once(body: bytes) -> None:
            if taken.setdefault(hash(body), mine := object()) is mine:
                take(Request(body, objects.count_spans(body)))

        for sender in self._divertible:
            sender.diverted = take_once
        self._put_late = take
        for outbox in (*self._first, *self._others):
            outbox.begin_closing(_LONGEST_TRY)  # Cuts a wait between two tries short.

    def _put_to_others(self, request: Request) -> None:
        if self._put_late and self._others:
            self._put_late(request)
            return
        for outbox in self._others:
            outbox.put(request)

    def _outbox_for(self, sender: Sender) -> Outbox:
        self._divertible.append(divertible := _Divertible(sender))
        return self._make_outbox(divertible, isinstance(sender, SdkSender | StartingSender))


class _Divertible:
    def __init__(self, sender: Sender) -> None:
        self.name = sender.name
        self._sender = sender
        self.diverted: Callable[[bytes], None] | None = None

    def send(self, body: bytes, time_limit: float) -> int:
        if not self.diverted:
            return self._sender.send(body, time_limit)
        self.diverted(body)
        return 0


def sender_for(processor: Any, resource: Resource) -> Sender:
    stock = _is_stock(processor, BatchSpanProcessor, SimpleSpanProcessor)
    return (stock and direct_sender(processor.span_exporter)) or SdkSender(processor, resource)


def _is_stock(processor: object, *kinds: type) -> bool:
    """Not one whose `on_end` has been replaced, as Traceloop does to redact spans."""
    return type(processor) in kinds and "on_end" not in vars(processor)


class SdkSender:
    """Serves any other exporter or processor with the SDK's own span objects."""

    def __init__(self, processor: Any, resource: Resource) -> None:
        self.name: str = type(getattr(processor, "span_exporter", processor)).__name__
        self._processor = processor
        self._resource = resource
        batching = _is_stock(processor, BatchSpanProcessor)
        self._batch_lock = backports.export_lock(processor) if batching else None
        self._export_privately = privately(self._export)

    def send(self, body: bytes, time_limit: float) -> int:
        return self.deliver(objects.spans(body, self._resource))

    def deliver(self, spans: Sequence[ReadableSpan]) -> int:
        """Returns how many were refused."""
        starts = range(0, len(spans), _SPANS_PER_EXPORT)
        return sum(self._export_privately(spans[at : at + _SPANS_PER_EXPORT]) for at in starts)

    def _export(self, spans: Sequence[ReadableSpan]) -> int:
        processor = self._processor
        if self._batch_lock is not None:
            # Past its queue, which is for the program's spans, but never at the same time as it.
            with self._batch_lock:
                return self._refused(spans)
        if _is_stock(processor, SimpleSpanProcessor):  # It would not tell us of a failure.
            return sum(self._refused((span,)) for span in spans)
        # The outbox suppresses instrumentation, and Logfire's processors drop what they get then.
        token = context.attach(context.Context())
        try:
            refused = sum(not calling_processor(processor.on_end, span) for span in spans)
            if force_flush := getattr(processor, "force_flush", None):
                calling_processor(force_flush)  # If it has a queue, we never fill it.
        finally:
            context.detach(token)
        return refused

    def _refused(self, spans: Sequence[ReadableSpan]) -> int:
        result = self._processor.span_exporter.export(spans)
        return len(spans) if result is SpanExportResult.FAILURE else 0


class StartingSender:
    """Starts and ends each span before some processors, and passes on what they made of it."""

    def __init__(
        self,
        provider: object,
        resource: Resource,
        contexts: ParentContexts,
        pass_on: Callable[[Request], None],
    ) -> None:
        self.name = "the span processors"
        self._limits = internals.SPAN_LIMITS.find(provider)
        self._resource = resource
        self._contexts = contexts
        self._pass_on = pass_on
        self._processors: list[tuple[Any, SdkSender]] = []
        self._start_privately = privately(start_and_finish)

    def add(self, processor: Any) -> None:
        self._processors = [*self._processors, (processor, SdkSender(processor, self._resource))]

    def send(self, body: bytes, time_limit: float) -> int:
        processors = self._processors
        unchanged = objects.spans(body, self._resource)
        spans = self._start_privately(
            unchanged,
            [processor for processor, _ in processors],
            self._contexts.finder(),
            self._limits,
        )
        self._pass_on(Request(objects.with_changes(body, unchanged, spans), len(unchanged)))
        ending = (sender for one, sender in processors if span_processors.takes_ends(one))
        return max((sender.deliver(spans) for sender in ending), default=0)
