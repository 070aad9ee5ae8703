"""The time that retries and exits go by. Tests give one that does not really wait."""

import time
from collections.abc import Callable

from otel_gpu import threads


class Clock:
    def now(self) -> float:
        return time.monotonic()

    def wait(self, changed: threads.Condition, until: Callable[[], bool], seconds: float) -> None:
        """The caller holds `changed`."""
        changed.wait_for(until, seconds)


SYSTEM_CLOCK = Clock()
