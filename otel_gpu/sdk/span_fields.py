"""How cpp/python/span_hooks.cpp reads a span.

A private attribute costs no Python frame, as a public property does. So one is used wherever a
trial span shows that it holds what the property gives.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_gpu.sdk import internals

_Getter = Callable[[Any], Any]

TRIAL_IDS = trace.SpanContext(3, 2, False, trace.TraceFlags(trace.TraceFlags.SAMPLED))


class Getters(NamedTuple):
    """In the order of `Field` in cpp/python/span_hooks.cpp."""

    ids_of_any_span: _Getter
    ids: _Getter  # This and the rest need work only for the SDK's spans.
    end_time: _Getter
    links: _Getter


def getters() -> Getters:
    spans = _trial_spans()

    def choose(name: internals.Name, public: _Getter, spans: Sequence[object]) -> _Getter:
        with internals.switching_off():
            if spans and all(_same(name.get(span), public(span)) for span in spans):
                return attrgetter(name.path)
            raise name.changed()
        return public

    any_ids: _Getter = _public_ids
    ids: _Getter = _public_ids
    with internals.switching_off():
        unsampled = trace.NonRecordingSpan(TRIAL_IDS)
        if not isinstance(TRIAL_IDS, tuple) or TRIAL_IDS[:] != _public_ids(unsampled):
            raise internals.UnknownReleaseError(internals.SPAN_IDS.loss, "SpanContext has changed")
        any_ids = methodcaller("get_span_context")
        ids = choose(internals.SPAN_IDS, _public_ids, [*spans, unsampled] if spans else [])
    return Getters(
        any_ids,
        ids,
        choose(internals.SPAN_END_TIME, attrgetter("end_time"), spans),
        choose(internals.SPAN_LINKS, attrgetter("links"), spans),
    )


def _public_ids(span: Any) -> Any:
    """The tuple that a SpanContext is in the releases that we know."""
    ids = span.get_span_context()
    return ids.trace_id, ids.span_id, ids.is_remote, ids.trace_flags, ids.trace_state, ids.is_valid


def _same(private: Any, public: object) -> bool:
    """Where the property gives a tuple, the attribute may be another sequence."""
    with suppress(TypeError):
        return bool(private == public or tuple(private) == public)
    return False


class _TrialSpan(Span):
    """The SDK lets only a subclass be made without a tracer."""


def _trial_spans() -> list[ReadableSpan]:
    """A span, and the copy that processors get at its end. No provider hears of either."""
    spans: list[ReadableSpan] = []
    processor = SpanProcessor()
    vars(processor).update(on_end=spans.append)
    with suppress(Exception):  # With no trial, the public properties are used.
        span = _TrialSpan(
            "trial",
            TRIAL_IDS,
            resource=Resource.get_empty(),
            links=[trace.Link(TRIAL_IDS)],
            span_processor=processor,
        )
        span.start()
        span.end()
        spans.append(span)
    return spans
