"""Keeps the current span where a launch can read it without the GIL."""

import os
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.context.contextvars_context import ContextVarsRuntimeContext
from opentelemetry.sdk.trace import Span, Tracer
from opentelemetry.trace.propagation import _SPAN_KEY
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_gpu import _native
from otel_gpu.messages import say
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
        inherited = _inherited_context()
        self.inherited = ids = trace.get_current_span(inherited).get_span_context()
        _native.start_reading_spans(ids.trace_id, ids.span_id, ids.trace_flags.sampled)
        self._patches = Patches()
        self._patches.replace(Tracer, "start_span", start_span)
        for kind in (Span, trace.NonRecordingSpan):  # The second is what an unsampled span is.
            self._patches.replace(kind, "end", _native.end_hook(kind.end))
        self._threads = ThreadInheritance()
        vars(runtime).update(attach=attach, detach=detach)
        if trace.get_current_span() is trace.INVALID_SPAN and inherited:
            context.attach(trace.set_span_in_context(trace.get_current_span(inherited)))
        context.detach(context.attach(context.get_current()))  # Publishes the span that is open.

    def close(self) -> None:
        _native.stop_reading_spans()
        del vars(self._runtime)["attach"], vars(self._runtime)["detach"]
        self._patches.undo()
        self._threads.close()


def _inherited_context() -> Context:
    """The span that started this process, which the SDK itself does not pick up."""
    carrier = {
        key: os.environ.get(key.upper(), "").strip() for key in ("traceparent", "tracestate")
    }
    inherited = TraceContextTextMapPropagator().extract(carrier, Context())
    if carrier["traceparent"] and not inherited:
        say(
            f"TRACEPARENT={carrier['traceparent']!r} is ignored: it must be "
            "00-<32 hex digits>-<16 hex digits>-<2 hex digits>, in lower case"
        )
    return inherited
