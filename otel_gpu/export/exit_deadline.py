"""How long an exit waits for its destinations."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from otel_gpu.export.clock import SYSTEM_CLOCK, Clock

HEALTHY_PACE = 5e6  # Bytes a second: about 13,000 spans.
_LONGEST_SILENCE = 1.1
LONGEST_BACKLOG = 30.0
# An exit waits for spans, for metrics and for the SDK's exporters, in turn: 1.5 s at most in all.
_ALL_WAITS = 1.3
_SHORTEST_WAIT = 0.2


class Deadline:
    """`seconds` in all, or longer for a destination that takes a backlog at `pace` or more."""

    def __init__(self, seconds: float, pace: float = math.inf, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._started = clock.now()
        self._deadline = self._started + seconds
        self._pace = pace
        self._seconds_at_pace = 0.0  # How long all that was delivered would take at `pace`.

    def delivered(self, size: int) -> None:
        self._seconds_at_pace = min(self._seconds_at_pace + size / self._pace, LONGEST_BACKLOG)
        next_is_due = self._started + self._seconds_at_pace + size / self._pace
        extended = min(next_is_due, self._clock.now() + _LONGEST_SILENCE)
        self._deadline = max(self._deadline, extended)

    def left(self) -> float:
        return self._deadline - self._clock.now()


class ExitBudget:
    """The time that one exit's waits share. Waits that follow one another closely are one exit."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._spent = 0.0
        self._last_wait = self._gave_up = -math.inf

    def note_giving_up(self) -> None:
        """Once a destination has been tried in vain, the next waits are short."""
        self._gave_up = self._clock.now()

    @contextmanager
    def next_wait(self) -> Iterator[float]:
        """Yields how many seconds this wait may take."""
        began = self._clock.now()
        if began - self._last_wait > _LONGEST_SILENCE:
            self._spent = 0.0
        just_gave_up = began - self._gave_up < _LONGEST_SILENCE
        left = 0.0 if just_gave_up else min(_ALL_WAITS - self._spent, _LONGEST_SILENCE)
        seconds = max(left, _SHORTEST_WAIT)
        yield seconds
        self._last_wait = self._clock.now()
        waited = self._last_wait - began
        # A wait that was extended shows a healthy collector, so it takes nothing from the others.
        self._spent += waited if waited < seconds + _SHORTEST_WAIT else 0.0


_budget = ExitBudget()
note_giving_up = _budget.note_giving_up
next_wait = _budget.next_wait
