"""Why some steps took longer than others."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from otel_gpu import units
from otel_gpu.recording.spans import Rows, groups
from otel_gpu.report.steps.sequence import Steps
from otel_gpu.schema import SpanName

_MOST_COMPARED = 200
_MORE_OPERATIONS = 1.25
_CHECKPOINT_BYTES = 16 << 20


class Reason(Enum):
    DATA = auto()
    HOST = auto()
    CHECKPOINT = auto()
    RANKS = auto()
    COPIES = auto()
    MORE_WORK = auto()
    LONGER_WORK = auto()
    QUEUE = auto()


class Cause(NamedTuple):
    reason: Reason
    phase: str  # The span in which the host spent the time. Empty if it is the step's own, or none.
    phrase: str  # What the time was lost to, such as "waiting for data".


class Profile(NamedTuple):
    """The mean of some steps."""

    steps: Steps
    seconds: float
    busy: float
    communication: float
    copy: float
    operations: float
    waits: float
    copied: float
    host: dict[str, float]  # By span name, the seconds in such spans and in none of their children.

    @classmethod
    def of(cls, steps: Steps, places: Rows) -> "Profile":
        places = places[:: -(-len(places) // _MOST_COMPARED)]
        copy = steps.parts["copy"][places].mean() if steps.parts else 0.0
        return cls(
            steps,
            seconds=steps.seconds[places].mean(),
            busy=steps.busy[places].mean(),
            communication=steps.communication[places].mean(),
            copy=copy,
            operations=steps.operations[places].mean(),
            waits=steps.waits[places].mean(),
            copied=steps.copied[places].mean(),
            host=_host_times(steps, places),
        )

    @classmethod
    def of_usual(cls, steps: Steps, stretch: slice) -> "Profile":
        return cls.of(steps, stretch.start + np.flatnonzero(~steps.slow[stretch]))


def _host_times(steps: Steps, places: Rows) -> dict[str, float]:
    spans = steps.descendants.spans
    members = np.sort(steps.descendants.of(steps.span[places]))
    rows = spans.application[members]
    lengths = (rows["end"] - rows["start"]) / 1e9
    is_child = steps.descendants.step_of[members] != members
    parents = np.searchsorted(members, spans.parents[members[is_child]])
    own = (lengths - np.bincount(parents, lengths[is_child], len(members))[: len(members)]).clip(0)
    of_children = own[is_child]
    times = {steps.name: own[~is_child].sum() / len(places)}
    for name, at in groups(rows["name"][is_child]):
        text = spans.texts[name]
        times[text] = times.get(text, 0) + of_children[at].sum() / len(places)
    return times


def explain_each(steps: Steps, places: Rows) -> list[Cause]:
    """Each against the usual steps of its stretch."""
    usual = [Profile.of_usual(steps, stretch) for stretch in steps.stretches]
    return [
        explain(Profile.of(steps, np.array([at])), usual[at >= steps.stretches[0].stop])
        for at in places.tolist()
    ]


def explain(slow: Profile, usual: Profile, *, ignore_ranks: bool = False) -> Cause:
    """Names what grew most."""
    busy, ranks = slow.busy - usual.busy, slow.communication - usual.communication
    copy, idle = slow.copy - usual.copy, slow.seconds - usual.seconds - busy
    compute = busy - ranks - copy
    most = max(idle, compute, copy, -np.inf if ignore_ranks else ranks)
    if most == idle:
        return _on_the_host(slow, usual, idle)
    if most == compute:
        factor = slow.operations / max(usual.operations, 1)
        if factor >= _MORE_OPERATIONS:
            counts = f"{slow.operations:,.0f} operations, not {usual.operations:,.0f}"
            return Cause(Reason.MORE_WORK, "", f"more GPU work ({counts})")
        return Cause(Reason.LONGER_WORK, "", "GPU operations that ran longer")
    if most == copy:
        return Cause(Reason.COPIES, "", f"copies of {units.size(slow.copied)}")
    return Cause(Reason.RANKS, "", "waiting for other ranks")


def _on_the_host(slow: Profile, usual: Profile, idle: float) -> Cause:
    phase = max(slow.host, key=lambda name: slow.host[name] - usual.host.get(name, 0))
    more_busy = max(slow.busy - usual.busy, 0)
    if not slow.steps.parts and slow.waits - usual.waits - more_busy >= idle / 2:
        return Cause(Reason.QUEUE, "", "waiting for a GPU that had other work")
    if phase == SpanName.DATA:
        return Cause(Reason.DATA, phase, "waiting for data")
    if phase != slow.steps.name:
        return Cause(Reason.HOST, phase, f'host code in "{phase}"')
    where = " outside the phases" if slow.steps.parts else ""
    copied = slow.copied - usual.copied
    if slow.steps.parts and copied >= _CHECKPOINT_BYTES:
        phrase = f"what looks like a checkpoint ({units.size(copied)} copied{where})"
        return Cause(Reason.CHECKPOINT, "", phrase)
    return Cause(Reason.HOST, "", f"host code{where}")
