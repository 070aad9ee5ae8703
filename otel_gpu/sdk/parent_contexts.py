"""Remembers the context of each of the program's spans, for GPU spans that start long after it.

A processor's `on_start` is given the parent's context, and takes baggage and the like from it.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from opentelemetry import baggage, context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_gpu.sdk import internals
from otel_gpu.sdk.patches import Patches

_MOST_SPANS = 16_384  # Of the open ones, and again of those that have ended.
_KEPT_SECONDS = 30.0  # Work closes within ten seconds, and may then wait in a queue.
_DISPUTED = object()


@dataclass(slots=True)
class _Parent:
    span: trace.Span
    context: Context
    # What was current under the span. We cannot tell which launch saw which of two values.
    later_baggage: dict[str, object] = field(default_factory=dict)
    ended: float = 0.0

    def for_children(self) -> Context:
        found = trace.set_span_in_context(self.span, self.context)
        for key, value in self.later_baggage.copy().items():
            if value is _DISPUTED:
                found = baggage.remove_baggage(key, found)
            else:
                found = baggage.set_baggage(key, value, found)
        return found


class ParentContexts(SpanProcessor):
    """It costs each span a little, so it is in use only beside a processor that needs it."""

    def __init__(self) -> None:
        # No lock, which a fork could leave held. Each call that we make on these is atomic.
        self._open: OrderedDict[int, _Parent] = OrderedDict()
        self._ended: OrderedDict[int, _Parent] = OrderedDict()
        self._patches = Patches()
        self._is_watching = False

    def watch_baggage(self) -> None:
        """That which is set inside a span, or beside a remote one, reaches no processor."""
        if self._is_watching:
            return
        self._is_watching = True
        with internals.switching_off():
            runtime = internals.RUNTIME_CONTEXT.load()
            attach = runtime.attach

            def noting_baggage(context: Context) -> object:
                if self._is_watching and isinstance(context, dict):
                    self._note_baggage(context)
                return attach(context)

            self._patches.replace(runtime, "attach", noting_baggage)

    def close(self) -> None:
        self._is_watching = False
        self._patches.undo()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        around = context.get_current() if parent_context is None else parent_context
        _keep(self._open, span.context.span_id, _Parent(span, around))

    def on_end(self, span: ReadableSpan) -> None:
        span_id = span.context.span_id
        if parent := self._open.get(span_id):
            parent.ended = time.monotonic()
            _keep(self._ended, span_id, parent)  # First, so that it can always be found.
            self._open.pop(span_id, None)

    def forget_old(self) -> None:
        too_old = time.monotonic() - _KEPT_SECONDS
        for span_id, parent in list(self._ended.items()):
            if parent.ended > too_old:
                return
            self._ended.pop(span_id, None)

    def finder(self) -> Callable[[trace.SpanContext], Context]:
        """Gives the context for a span's children. Make one for each batch of spans."""
        shared: dict[int, Mapping[str, object]] | None = None

        def find(ids: trace.SpanContext) -> Context:
            nonlocal shared
            if parent := self._open.get(ids.span_id) or self._ended.get(ids.span_id):
                return parent.for_children()
            # A range of ours that went out in another batch, or a span that we did not see.
            if shared is None:
                shared = self._baggage_of_whole_traces()
            unknown = _Parent(
                trace.NonRecordingSpan(ids), Context(), {**shared.get(ids.trace_id, {})}
            )
            return unknown.for_children()

        return find

    def _note_baggage(self, attached: Context) -> None:
        if not (entries := baggage.get_all(attached)):
            return
        span = trace.get_current_span(attached)
        ids = span.get_span_context()
        parent = self._open.get(ids.span_id)
        if parent is None and ids.is_remote:  # We will not see it end.
            parent = self._ended.pop(ids.span_id, None) or _Parent(span, attached)
            parent.ended = time.monotonic()
            _keep(self._ended, ids.span_id, parent)
        if parent:
            for key, value in entries.items():
                if not _same(parent.later_baggage.setdefault(key, value), value):
                    parent.later_baggage[key] = _DISPUTED

    def _baggage_of_whole_traces(self) -> dict[int, Mapping[str, object]]:
        """What all the spans of each trace agree on."""
        shared: dict[int, Mapping[str, object]] = {}
        for parent in (*self._open.values(), *self._ended.values()):
            own = {**baggage.get_all(parent.context), **parent.later_baggage}
            trace_id = parent.span.get_span_context().trace_id
            so_far = shared.get(trace_id, own).items()
            shared[trace_id] = {key: value for key, value in so_far if _same(own.get(key), value)}
        return shared


def _keep(parents: OrderedDict[int, _Parent], span_id: int, parent: _Parent) -> None:
    parents[span_id] = parent
    if len(parents) > _MOST_SPANS:
        with suppress(KeyError):
            parents.popitem(last=False)


def _same(one: object, other: object) -> bool:
    """Baggage should be text. Comparing anything else could raise inside the program's call."""
    plain = type(one) is type(other) and type(one) in (str, int, float)
    return one == other if plain else one is other
