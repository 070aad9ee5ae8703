"""Makes a span's bar of GPU work include that of the spans inside it, such as a step's phases.

In a recording each `gpu.work` counts only what its span launched itself.
"""

from typing import NamedTuple

import numpy as np

from otel_gpu.recording.span_tree import DEEPEST
from otel_gpu.recording.spans import STEP_PARTS, Rows, Spans, find


class NestedWork(NamedTuple):
    """Each array is in the order of `Spans.work`."""

    work: Rows  # With the times, `busy` and `operations` of the work inside it included.
    depths: Rows
    includes_others: Rows
    is_bound: Rows  # Whether `busy` is a sum of times that may have overlapped.


def nest_work(spans: Spans) -> NestedWork:
    work = spans.work.copy()
    for name in "busy", "operations":
        work[name] = np.nan_to_num(work[name])
    # A step's work already lasts until its phases are done, and is split by what the device did.
    is_step = ~np.isnan(work["idle"])
    enclosing = _enclosing(work["device"], is_step, spans.launchers, spans.parents)
    depths, above = np.zeros(len(work), int), enclosing
    while (above >= 0).any() and depths.max() < DEEPEST:
        depths += above >= 0
        above = np.append(enclosing, -1)[above]

    addends = (work["busy"] > 0).astype(int)
    for depth in range(depths.max(initial=0), 0, -1):
        inner = np.flatnonzero(depths == depth)
        for column in work["busy"], work["operations"], addends:
            np.add.at(column, enclosing[inner], column[inner])
        inner = inner[~is_step[enclosing[inner]]]
        np.minimum.at(work["start"], enclosing[inner], work["start"][inner])
        np.maximum.at(work["end"], enclosing[inner], work["end"][inner])
    of_steps = np.nansum([work[part] for part in STEP_PARTS if part != "idle"], axis=0)
    work["busy"] = np.where(is_step, of_steps, work["busy"])
    work["busy"] = np.minimum(work["busy"], (work["end"] - work["start"]) / 1e9)
    includes_others = np.isin(np.arange(len(work)), enclosing)
    return NestedWork(work, depths, includes_others, ~is_step & (addends > 1))


def _enclosing(devices: Rows, is_step: Rows, launchers: Rows, parents: Rows) -> Rows:
    """For each `gpu.work`, the nearest other that stands for a span around it on its device, or -1.

    A span that is open for long has several, and none of those stands for the whole span. A step
    can have further ones for work that was reported late, beside the one that stands for it.
    """

    def key(spans: Rows, of_work: Rows) -> Rows:
        keys: Rows = np.where(spans < 0, 0, (spans.astype(np.int64) + 1) << 32 | devices[of_work])
        return keys

    keys = key(launchers, np.arange(len(devices)))
    keys[~is_step & np.isin(keys, keys[is_step])] = 0
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    keys[counts[inverse] > 1] = 0
    left, above = np.arange(len(keys)), launchers
    enclosing = np.full(len(keys), -1)
    enclosing[keys == 0] = find(keys, key(launchers, left)[keys == 0])
    for _ in range(DEEPEST):
        above = np.append(parents, -1)[above]
        looking = (above >= 0) & (enclosing[left] < 0)
        left, above = left[looking], above[looking]
        if not len(left):
            break
        enclosing[left] = find(keys, key(above, left))
    return enclosing
