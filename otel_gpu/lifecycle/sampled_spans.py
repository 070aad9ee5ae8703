"""Tells the run whether a sampled span or step is open, for OTEL_GPU_CAPTURE=sampled."""

from weakref import WeakValueDictionary

from opentelemetry.sdk.trace import Span

from otel_gpu import _native, threads


class SampledSpans:
    def __init__(self) -> None:
        self._step_is_open = False
        # Weak, or a span that the program drops unended would keep capture on for good.
        self._open: WeakValueDictionary[int, Span] = WeakValueDictionary()

    def report_to(self, run: _native.Run) -> None:
        self._run = run
        self._lock = threads.RLock()  # A new one, as this may be a forked child.
        self._open.clear()  # A child's work is not that of the spans open at the fork.
        self.report()

    def set_step_open(self, is_open: bool) -> None:
        if self._step_is_open != is_open:
            self._step_is_open = is_open
            self.report()

    def span_started(self, span: Span) -> None:
        self._open[span.context.span_id] = span
        self.report()

    def span_ended(self, span_id: int) -> None:
        self._open.pop(span_id, None)
        self.report()

    def report(self) -> None:
        with self._lock:
            self._run.set_sampled(self._step_is_open or bool(self._open))
