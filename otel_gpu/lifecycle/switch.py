"""Decides when the drivers record."""

import threading
from collections.abc import Callable
from weakref import WeakValueDictionary

from opentelemetry.sdk.trace import Span

from otel_gpu._native import Capture, steps_want_capture


class Switch:
    """Capture is on unless paused and, if `on_demand`, only during a sampled span or step."""

    def __init__(self, *, on_demand: bool) -> None:
        self.on_demand = on_demand
        self._paused = self._held = False
        self._sampled_step = False
        self._watcher: Callable[[bool], None] | None = None
        # Weak, or a span that the program drops unended would keep capture on for good.
        self._open_spans: WeakValueDictionary[int, Span] = WeakValueDictionary()

    def control(self, capture: Capture) -> None:
        self._capture = capture
        self._lock = threading.RLock()  # A new one, as this may be a forked child.
        self._open_spans.clear()  # A child's work is not that of the spans open at the fork.
        self._apply()

    def set_paused(self, paused: bool) -> None:
        self._paused = paused
        self._apply()

    def hold(self, held: bool, resumed: bool) -> None:
        """A pause from outside, which the program cannot lift. A resume lifts the program's too."""
        self._held = held
        if resumed:
            self._paused = False
        self._apply()

    def watch(self, watcher: Callable[[bool], None] | None) -> None:
        """`watcher` is told whether capture is on, from now on."""
        self._watcher = watcher
        self._apply()

    def follow_steps(self) -> None:
        with self._lock:
            self._sampled_step = steps_want_capture()
            if self.on_demand:
                self._apply()

    def span_started(self, span: Span) -> None:
        self._open_spans[span.context.span_id] = span
        self._apply()

    def span_ended(self, span_id: int) -> None:
        self._open_spans.pop(span_id, None)
        self._apply()

    def _apply(self) -> None:
        with self._lock:
            wanted = not self.on_demand or self._sampled_step or bool(self._open_spans)
            on = wanted and not self._paused and not self._held
            self._capture.set_paused(not on)
            if self._watcher:
                self._watcher(on)
