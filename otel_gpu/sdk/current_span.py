"""Keeps the current span where a launch can read it without the GIL."""

import os
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context.contextvars_context import ContextVarsRuntimeContext
from opentelemetry.sdk.trace import Span, Tracer

from otel_gpu import _native
from otel_gpu.sdk import internals, span_fields
from otel_gpu.sdk.patches import Patches
from otel_gpu.sdk.threads import ThreadInheritance


class SpanPublisher:
    """Mirrors every change of OpenTelemetry's context into the tracer's own ContextVar."""

    def __init__(self) -> None:
        self.inherited = ids = _inherited_span()
        _native.start_reading_spans(ids.trace_id, ids.span_id, ids.trace_flags.sampled)
        self._patches = Patches()
        with internals.switching_off():
            self._hook(internals.RUNTIME_CONTEXT.load())
        self._threads = ThreadInheritance()
        if trace.get_current_span() is trace.INVALID_SPAN and ids.is_valid:
            context.attach(trace.set_span_in_context(trace.NonRecordingSpan(ids)))
        context.detach(context.attach(context.get_current()))  # Publishes the span that is open.

    def close(self) -> None:
        _native.stop_reading_spans()
        self._patches.undo()
        self._threads.close()

    def _hook(self, runtime: object) -> None:
        try:
            # The key is private, but it is the only one in a context that holds only a span.
            (key,) = trace.set_span_in_context(trace.INVALID_SPAN, context.Context())
            start_span, attach, detach = _native.span_hooks(
                Tracer.start_span, _methods_of(runtime), key, span_fields.getters()
            )
            self._patches.replace(runtime, "attach", attach)
            self._patches.replace(runtime, "detach", detach)
            self._patches.replace(Tracer, "start_span", start_span)
            for kind in (Span, trace.NonRecordingSpan):  # The second is what an unsampled span is.
                self._patches.replace(kind, "end", _native.end_hook(kind.end))
            works = _hooks_see_a_trial_span()
        except (AttributeError, TypeError, ValueError):
            works = False
        if not works:
            self._patches.undo()  # Hooks that see only some changes would give wrong parents.
            raise internals.UnknownReleaseError(
                internals.NO_PARENTS, "the current span is kept in another way"
            )


def _methods_of(runtime: Any) -> tuple[Any, Any, Any]:
    """Its attach, detach and get_current. The stock one only passes each on to a ContextVar."""
    if type(runtime) is ContextVarsRuntimeContext:
        with internals.switching_off():
            variable = internals.CONTEXT_VARIABLE.get(runtime)
            return variable.set, variable.reset, variable.get
    return runtime.attach, runtime.detach, runtime.get_current


def _hooks_see_a_trial_span() -> bool:
    """They leave a note on each span that becomes current."""
    span = trace.NonRecordingSpan(span_fields.TRIAL_IDS)
    context.detach(context.attach(trace.set_span_in_context(span, context.Context())))
    return hasattr(span, "_otel_gpu")


def _inherited_span() -> trace.SpanContext:
    """The one in TRACEPARENT, which the SDK itself does not pick up."""
    trace_id, span_id, flags = _native.read_process_parent()
    if not span_id:
        return trace.INVALID_SPAN_CONTEXT
    state = trace.TraceState.from_header([os.environ.get("TRACESTATE", "").strip()])
    return trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags), state)
