"""Keeps the current span where a launch can read it without the GIL."""

import os
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context.contextvars_context import ContextVarsRuntimeContext
from opentelemetry.sdk.trace import Span, Tracer
from opentelemetry.trace.propagation import _SPAN_KEY

from otel_gpu import _native
from otel_gpu.sdk.patches import Patches
from otel_gpu.sdk.threads import ThreadInheritance


class SpanPublisher:
    """Mirrors every change of OpenTelemetry's context into the tracer's own ContextVar."""

    def __init__(self) -> None:
        self._runtime = runtime = context._RUNTIME_CONTEXT
        originals: tuple[Any, Any, Any]
        if type(runtime) is ContextVarsRuntimeContext:  # Its methods only pass the call on.
            variable = runtime._current_context
            originals = variable.set, variable.reset, variable.get
        else:
            originals = runtime.attach, runtime.detach, runtime.get_current
        start_span, attach, detach = _native.span_hooks(Tracer.start_span, originals, _SPAN_KEY)
        self.inherited = ids = _inherited_span()
        _native.start_reading_spans(ids.trace_id, ids.span_id, ids.trace_flags.sampled)
        self._patches = Patches()
        self._patches.replace(Tracer, "start_span", start_span)
        for kind in (Span, trace.NonRecordingSpan):  # The second is what an unsampled span is.
            self._patches.replace(kind, "end", _native.end_hook(kind.end))
        self._threads = ThreadInheritance()
        vars(runtime).update(attach=attach, detach=detach)
        if trace.get_current_span() is trace.INVALID_SPAN and ids.is_valid:
            context.attach(trace.set_span_in_context(trace.NonRecordingSpan(ids)))
        context.detach(context.attach(context.get_current()))  # Publishes the span that is open.

    def close(self) -> None:
        _native.stop_reading_spans()
        del vars(self._runtime)["attach"], vars(self._runtime)["detach"]
        self._patches.undo()
        self._threads.close()


def _inherited_span() -> trace.SpanContext:
    """The one in TRACEPARENT, which the SDK itself does not pick up."""
    trace_id, span_id, flags = _native.read_process_parent()
    if not span_id:
        return trace.INVALID_SPAN_CONTEXT
    state = trace.TraceState.from_header([os.environ.get("TRACESTATE", "").strip()])
    return trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags), state)
