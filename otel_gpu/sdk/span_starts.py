"""Takes finished GPU spans through the life that a processor expects of a span."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, SpanProcessor

from otel_gpu.messages import say
from otel_gpu.sdk import internals, objects


def calling_processor(method: Callable[..., object], *args: object, **kwargs: object) -> bool:
    """Returns whether it worked. One that fails must not cost the others their spans."""
    try:
        method(*args, **kwargs)
    except Exception as error:
        name = getattr(method, "__qualname__", "a span processor")
        say(f"{name} failed on a GPU span: {type(error).__name__}", once=name)
        return False
    return True


class _GpuSpan(Span):
    """The SDK lets only a subclass be made without a tracer."""


class _UntilTheEnd(SpanProcessor):
    """Calls the processors while a span may still change, and collects it once it may not."""

    def __init__(self, processors: Sequence[Any]) -> None:
        self.ended: list[ReadableSpan] = []
        self._starts = [processor.on_start for processor in processors]
        self._endings = list(
            filter(None, (getattr(p, internals.ON_ENDING, None) for p in processors))
        )
        vars(self).update({"on_end": self.ended.append, internals.ON_ENDING: self._tell_of_ending})

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        for on_start in self._starts:
            calling_processor(on_start, span, parent_context=parent_context)

    def _tell_of_ending(self, span: Span) -> None:
        for on_ending in self._endings:
            calling_processor(on_ending, span)


def start_and_finish(
    spans: Sequence[ReadableSpan],
    processors: Sequence[Any],
    context_under: Callable[[trace.SpanContext], Context],
    limits: SpanLimits | None,
) -> list[ReadableSpan]:
    """Returns the spans as the processors left them, in the order for `on_end`.

    Parents start before their children and end after them, as a bridge that builds a tree needs.
    """
    hooks = _UntilTheEnd(processors)
    limits = limits or SpanLimits()
    children: dict[int, list[ReadableSpan]] = defaultdict(list)
    for span in spans:
        children[span.parent.span_id if span.parent else 0].append(span)
    ours = {span.context.span_id for span in spans}
    families = [
        (context_under(family[0].parent) if family[0].parent else Context(), family)
        for parent_id, family in children.items()
        if parent_id not in ours
    ]
    started: list[list[tuple[ReadableSpan, Span]]] = []
    for around, family in families:  # It grows meanwhile.
        started.append([(span, _unstarted(span, hooks, limits)) for span in family])
        token = context.attach(around)  # Some processors read the current context instead.
        try:
            for span, live in started[-1]:
                live.start(span.start_time, around)
                if own := children.pop(span.context.span_id, None):
                    families.append((trace.set_span_in_context(live, around), own))
        finally:
            context.detach(token)
    token = context.attach(Context())
    try:
        for family_started in reversed(started):
            for span, live in family_started:
                if live.end_time is None:  # A processor may have ended it.
                    live.end(span.end_time)
    finally:
        context.detach(token)
    return hooks.ended


def _unstarted(span: ReadableSpan, hooks: SpanProcessor, limits: SpanLimits) -> Span:
    live = _GpuSpan(
        span.name,
        span.context,
        span.parent,
        resource=span.resource,
        attributes=span.attributes,
        links=span.links,
        span_processor=hooks,
        limits=limits,
        instrumentation_scope=span.instrumentation_scope,
    )
    objects.note_dropped(live, span.dropped_attributes, span.dropped_links)
    return live
