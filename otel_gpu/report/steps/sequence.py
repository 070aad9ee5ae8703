"""The steps or requests of one name in one process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otel_gpu import units
from otel_gpu.recording.spans import Rows, Spans
from otel_gpu.recording.totals import Process
from otel_gpu.report.steps import outliers


@dataclass(frozen=True)
class Descendants:
    """Which application spans each step is made of: its own, and those below it."""

    spans: Spans
    step_of: Rows  # For each application span, the place of its step among them, or -1.

    @cached_property
    def _by_step(self) -> tuple[Rows, Rows]:
        order = np.argsort(self.step_of, kind="stable")
        return order.astype(np.int32), self.step_of[order]

    def of(self, steps: Rows) -> Rows:
        order, keys = self._by_step
        steps = steps.astype(keys.dtype)  # Otherwise the search would convert all of the keys.
        firsts, stops = (np.searchsorted(keys, steps, side) for side in ("left", "right"))
        return np.concatenate([order[a:b] for a, b in zip(firsts, stops, strict=True)])


@dataclass(frozen=True, eq=False)
class Steps:
    """Every array has one cell for each step, in the order in which they began.

    A GPU runs behind its host. So a step lasts from when the one before it has finished on both,
    until it has itself. Requests, and others that overlap, each last as long as their span.
    """

    process: Process
    process_index: int  # Among the recording's.
    name: str
    are_requests: bool
    overlap: bool  # Whether they run side by side, as on several threads.
    is_numbered: bool
    span: Rows  # Its place in `Spans.application`.
    number: Rows  # Its own, or else its place in the order, from 0.
    start: Rows  # In nanoseconds of wall time.
    end: Rows
    seconds: Rows
    busy: Rows  # Seconds in which the GPU worked for it.
    communication: Rows  # Of those, the seconds in collectives that no kernel hid.
    operations: Rows
    waits: Rows  # Seconds that the host spent in synchronising calls.
    copied: Rows  # Bytes.
    failed: Rows
    parts: dict[str, Rows]  # `STEP_PARTS`, which add up to `seconds`. Only training steps have any.
    descendants: Descendants

    def __len__(self) -> int:
        return len(self.span)

    @property
    def noun(self) -> str:
        return "request" if self.are_requests else "call" if self.overlap else "step"

    @property
    def take_turns(self) -> bool:
        """Whether they are the rounds of one loop."""
        return not self.are_requests and not self.overlap

    @cached_property
    def warm_up(self) -> int:
        """How many of the first ones belong to start-up."""
        begins_later = self.number[0] > 1 or self.process.spans_from is not None
        return 0 if begins_later else outliers.count_warm_up(self.seconds)

    @cached_property
    def slower_from(self) -> int | None:
        """The place from which they stay slower than before."""
        change = outliers.find_slowdown(self.seconds[self.warm_up :])
        return None if change is None else self.warm_up + change

    @cached_property
    def stretches(self) -> list[slice]:
        """Those after start-up, cut in two at a slowdown. Each is judged against its own."""
        if self.slower_from is None:
            return [slice(self.warm_up, len(self))]
        return [slice(self.warm_up, self.slower_from), slice(self.slower_from, len(self))]

    @cached_property
    def usual(self) -> Rows:
        """The median seconds of each one's stretch."""
        usual = np.empty(len(self))
        for stretch in self.stretches:
            usual[stretch] = np.median(self.seconds[stretch])
        usual[: self.warm_up] = usual[self.warm_up]
        return usual

    @cached_property
    def slow(self) -> Rows:
        """Start-up is never called slow."""
        slow = np.zeros(len(self), bool)
        for stretch in self.stretches:
            slow[stretch] = outliers.are_slow(self.seconds[stretch])
        return slow

    def named(self, places: Rows) -> str:
        """As in "steps 17, 42 and 67"."""
        numbers = [str(number) for number in self.number[np.sort(places)].tolist()]
        return f"{self.noun}{'s' * (len(numbers) > 1)} {units.listed(numbers)}"
