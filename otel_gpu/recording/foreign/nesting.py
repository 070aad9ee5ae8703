"""Finds what was open on a thread at a given time: the range or the operator around a launch."""

from collections.abc import Collection, Iterator

import numpy as np

from otel_gpu.recording.foreign.activity import NONE, Rows
from otel_gpu.recording.spans import groups


def in_order(intervals: Rows) -> Rows:
    """By their start, and each before those inside it."""
    return intervals[np.lexsort((-intervals["end"], intervals["start"]))]


def around(intervals: Rows, threads: Rows, times: Rows, before: Rows | None = None) -> Rows:
    """For each thread and time, the place of the innermost of `intervals` there, or NONE.

    `intervals` are in order. With `before`, only those at earlier places count.
    """
    found = np.full(len(times), NONE, np.int32)
    on_thread = dict(groups(intervals["thread"]))
    for thread, asked in groups(threads):
        if (own := on_thread.get(thread)) is None:
            continue
        asked = asked[np.argsort(times[asked], kind="stable")]
        if before is None:
            begun = np.searchsorted(intervals["start"][own], times[asked], "right")
        else:
            begun = np.searchsorted(own, before[asked])
        places = np.fromiter(_sweep(intervals["end"][own], begun, times[asked]), np.int64)
        found[asked] = np.where(places == NONE, NONE, own[places])
    return found


def _sweep(ends: Rows, begun: Rows, times: Rows) -> Iterator[int]:
    """`begun` says for each time how many of the intervals have."""
    end_of = ends.data
    stack: list[int] = []
    pushed = 0
    for count, time in zip(begun.data, times.data, strict=True):
        if count > pushed:
            stack.extend(range(pushed, count))
            pushed = count
        while stack and end_of[stack[-1]] <= time:
            stack.pop()
        yield stack[-1] if stack else NONE


class Ranges:
    """A process's ranges. What a helper does outside its own is inside those of its caller."""

    def __init__(self, rows: Rows, step_labels: Collection[int], helpers: Collection[int]) -> None:
        self.rows = in_order(rows)
        threads = self.rows["thread"]
        stepping = set(np.unique(threads[np.isin(self.rows["label"], list(step_labels))]).tolist())
        callers = stepping or set(np.unique(threads).tolist()) - set(helpers)
        # With several callers, no file says which of them a helper works for.
        self._helpers = list(set(helpers) - callers) if len(callers) == 1 else []
        self._caller = min(callers, default=NONE)

    def around(self, threads: Rows, times: Rows, before: Rows | None = None) -> Rows:
        found = around(self.rows, threads, times, before)
        at = np.flatnonzero((found == NONE) & np.isin(threads, self._helpers))
        callers = np.full(len(at), self._caller)
        found[at] = around(self.rows, callers, times[at], None if before is None else before[at])
        return found

    def parents(self) -> Rows:
        return self.around(self.rows["thread"], self.rows["start"], np.arange(len(self.rows)))
