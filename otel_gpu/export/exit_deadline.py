"""How long an exit waits for its destinations."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

HEALTHY_PACE = 5e6  # Bytes a second: about 13,000 spans.
_LONGEST_SILENCE = 1.1
_LONGEST_BACKLOG = 30.0
# An exit waits for spans, for metrics and for the SDK's exporters, in turn: 1.5 s at most in all.
_SHARED = 1.3
_LAST_CHANCE = 0.2


class Deadline:
    """`seconds` in all, or longer for a destination that takes a backlog at `pace` or more."""

    def __init__(self, seconds: float, pace: float = math.inf) -> None:
        self._started = time.monotonic()
        self._deadline = self._started + seconds
        self._pace = pace
        self._earned = 0.0

    def delivered(self, size: int) -> None:
        self._earned = min(self._earned + size / self._pace, _LONGEST_BACKLOG)
        next_is_due = self._started + self._earned + size / self._pace
        extended = min(next_is_due, time.monotonic() + _LONGEST_SILENCE)
        self._deadline = max(self._deadline, extended)

    def left(self) -> float:
        return self._deadline - time.monotonic()


class _Exit:
    """Waits that follow one another closely belong to one exit."""

    def __init__(self) -> None:
        self._spent = 0.0
        self._last_wait = self._gave_up = -math.inf

    def note_giving_up(self) -> None:
        """Once a destination has been tried in vain, the next waits are short."""
        self._gave_up = time.monotonic()

    @contextmanager
    def turn_to_wait(self) -> Iterator[float]:
        """Yields how many seconds this wait may take."""
        began = time.monotonic()
        if began - self._last_wait > _LONGEST_SILENCE:
            self._spent = 0.0
        hopeless = began - self._gave_up < _LONGEST_SILENCE
        left = 0.0 if hopeless else min(_SHARED - self._spent, _LONGEST_SILENCE)
        seconds = max(left, _LAST_CHANCE)
        yield seconds
        self._last_wait = time.monotonic()
        waited = self._last_wait - began
        # One that has earned more time shows a healthy collector, and costs the others none.
        self._spent += waited if waited < seconds + _LAST_CHANCE else 0.0


_exit = _Exit()
note_giving_up = _exit.note_giving_up
turn_to_wait = _exit.turn_to_wait
