"""A rank that the others wait for. It is the one that spends least time in the collectives."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from otel_gpu import units
from otel_gpu.recording.device_time import DEVICE_TIMED
from otel_gpu.recording.spans import Rows, Spans, of_process
from otel_gpu.recording.totals import Process
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.findings.steps import LEAST_LOSS
from otel_gpu.report.steps import Steps, outliers
from otel_gpu.report.steps.causes import Cause, Profile, Reason, explain
from otel_gpu.report.tables import collectives
from otel_gpu.schema import Metric, OperationType

_WAIT_SHARE = 0.05
_PAUSE_FACTOR = 4  # Times the usual wait.
_LAG_SHARE = 0.1  # Of a step.
_FEWEST_LAGGING = 10
_STEADY_SHARE = 0.7  # Of the steps from the first late one to the last.
_MOST_OF_A_WAIT = 0.8
_WAITS_LISTED = 5


class LateRanks(NamedTuple):
    occurrences: list[Occurrence]
    explained: dict[Steps, Rows]  # The places of the slow steps that these account for.


class _Job(NamedTuple):
    """The steps that all its ranks have. The matrices have a row for each rank."""

    ranks: list[Steps]
    places: Rows
    waits: Rows  # In collectives that no kernel hid.
    lag: Rows  # For each step, how much longer the other ranks waited than the last one.
    seconds: float

    def peer_of(self, late: int, chosen: Rows) -> int:
        """The other rank whose wait in these steps is the median."""
        order = [at for at in np.argsort(self.waits[:, chosen].sum(axis=1)).tolist() if at != late]
        return int(order[len(order) // 2])


def late_ranks(analysis: Analysis) -> LateRanks:
    found = LateRanks([], {})
    told: set[Process] = set()
    for job in _jobs(analysis):
        usual = np.median(job.ranks[0].seconds[job.places[0]])
        is_pause = job.lag >= max(usual, _PAUSE_FACTOR * np.median(job.lag), LEAST_LOSS)
        is_lag = ~is_pause & (job.lag >= _LAG_SHARE * usual)
        last = job.waits.argmin(axis=0)
        for late in np.unique(last[is_pause | is_lag]).tolist():
            paused, lagging = (np.flatnonzero(mask & (last == late)) for mask in (is_pause, is_lag))
            pauses = _pauses(job, late, paused, analysis.recording.spans)
            both = sorted(
                filter(None, [pauses, _lag(job, late, lagging)]), key=lambda o: -o.seconds
            )
            if both:
                seconds, evidence = sum(o.seconds for o in both), " ".join(o.evidence for o in both)
                found.occurrences.append(both[0]._replace(seconds=seconds, evidence=evidence))
                told.update(steps.process for steps in job.ranks)
            for steps, places in zip(job.ranks, job.places, strict=True) if pauses else ():
                earlier = found.explained.get(steps, ())
                found.explained[steps] = np.r_[earlier, places[paused], places[paused] - 1]
    found.occurrences.extend(_from_totals(analysis, told))
    return found


def _jobs(analysis: Analysis) -> Iterator[_Job]:
    alike: dict[tuple[str, str], list[Steps]] = defaultdict(list)
    for steps in analysis.steps:
        if steps.process.rank is not None and steps.take_turns and steps.communication.any():
            alike[collectives.job_of(steps.process), steps.name].append(steps)
    for ranks in alike.values():
        one_run = len({steps.process.rank for steps in ranks}) == len(ranks) > 1
        # Steps with no number of their own can be paired only if no rank lacks any.
        if not one_run or not (all(s.is_numbered for s in ranks) or len({*map(len, ranks)}) == 1):
            continue
        shared = reduce(np.intersect1d, (steps.number[steps.warm_up :] for steps in ranks))
        if len(shared) < outliers.FEWEST:
            continue
        places = np.array([np.intersect1d(s.number, shared, return_indices=True)[1] for s in ranks])
        waits = np.array([s.communication[at] for s, at in zip(ranks, places, strict=True)])
        ordered = np.sort(waits, axis=0)
        lag = np.median(ordered[1:], axis=0) - ordered[0]
        yield _Job(ranks, places, waits, lag, analysis.seconds_of(ranks[0]))


def _pauses(job: _Job, late: int, chosen: Rows, spans: Spans) -> Occurrence | None:
    if job.lag[chosen].sum() < _WAIT_SHARE * job.seconds or not len(chosen):
        return None
    steps, places = job.ranks[late], job.places[late][chosen]
    peer = job.peer_of(late, chosen)
    waits = _longest_waits(job.ranks[peer], job.places[peer][chosen], job.lag[chosen], spans)
    word, cause = _cause_of_pauses(steps, places, waits)
    when = f"{word} {steps.named(places)}"
    who = job.ranks[peer].process.label if len(job.ranks) == 2 else "the other ranks"
    each = units.listed([units.seconds(wait) for wait in waits.tolist()], _WAITS_LISTED)
    lost = float(waits.sum())
    summary = f"{steps.process.label} paused {when}, and {who} waited {each} for it"
    kind = kinds.RANK_PAUSES
    return Occurrence(
        kind if cause.reason is Reason.HOST else kind.advising(kinds.FOR_REASON[cause.reason]),
        _place(steps.process),
        lost,
        f"{units.sentence(summary)} Its time went to {cause.phrase}. "
        f"That cost the job {units.seconds(lost)}.",
        summary,
    )


def _cause_of_pauses(steps: Steps, places: Rows, waits: Rows) -> tuple[str, Cause]:
    """Also whether they were "in" or "before" the steps in which the others waited."""
    own = steps.seconds - steps.communication
    # The others wait at their next collective, so a pause late in a step shows in the next.
    earlier = (places - 1).clip(0)
    paused = np.where(own[earlier] > own[places], earlier, places)
    in_a_step = own[paused] - np.median(own) >= waits / 2
    word = "in" if np.mean(in_a_step & (paused == places)) > 0.5 else "before"
    if not in_a_step.any():
        return word, Cause(Reason.HOST, "", "something outside its recorded steps")
    usual = Profile.of_usual(steps, slice(steps.warm_up, len(steps)))
    return word, explain(Profile.of(steps, paused[in_a_step]), usual, ignore_ranks=True)


def _longest_waits(steps: Steps, places: Rows, lag: Rows, spans: Spans) -> Rows:
    """Where one collective has a span and holds a step's wait, its own length is the figure."""
    rows = of_process(spans.operations, steps.process_index)
    rows = rows[rows["type"] == spans.text_index(OperationType.COLLECTIVE)]
    step = np.searchsorted(steps.start[places], rows["start"], "right") - 1
    inside = (step >= 0) & (rows["start"] < steps.end[places][step])
    longest = np.zeros(len(places))
    np.maximum.at(longest, step[inside], (rows["end"] - rows["start"])[inside] / 1e9)
    holds = (longest >= _MOST_OF_A_WAIT * lag) & (_MOST_OF_A_WAIT * longest <= lag)
    return np.where(holds, longest, lag)


def _lag(job: _Job, late: int, chosen: Rows) -> Occurrence | None:
    lost = float(job.lag[chosen].sum())
    if len(chosen) < _FEWEST_LAGGING or lost < _WAIT_SHARE * job.seconds:
        return None
    # By chance any rank is last now and then, so the few outermost steps do not count.
    core = chosen[len(chosen) // 10 : len(chosen) - len(chosen) // 10]
    if len(core) < _STEADY_SHARE * (core[-1] - core[0] + 1):
        return None
    steps, places, peer = job.ranks[late], job.places[late][chosen], job.peer_of(late, chosen)
    others = Profile.of(job.ranks[peer], job.places[peer][chosen])
    cause = explain(Profile.of(steps, places), others, ignore_ranks=True)
    first, last = steps.number[places[[0, -1]]]
    summary = (
        f"{steps.process.label} is about {units.seconds(lost / len(chosen))} late in "
        f"{len(chosen):,} of steps {first} to {last}"
    )
    kind = kinds.SLOW_RANK
    return Occurrence(
        kind.advising(kinds.FOR_DATA) if cause.reason is Reason.DATA else kind,
        _place(steps.process),
        lost,
        f"{units.sentence(summary)} Compared with {job.ranks[peer].process.label}, its time "
        f"went to {cause.phrase}. That cost the job {units.seconds(lost)}.",
        summary,
    )


def _from_totals(analysis: Analysis, told: set[Process]) -> Iterator[Occurrence]:
    """For a job whose steps do not show it. Totals cannot say when the rank was late."""
    loops = {loop.device.process: loop.gaps.steady for loop in analysis.loops}
    for late in collectives.stragglers(analysis.recording):
        peer = late.peers[0]
        on_host = late.kind[1] not in DEVICE_TIMED or peer not in loops
        run = peer.amount(Metric.CAPTURE_TIME).total if on_host else loops[peer]
        if late.process not in told and late.wait >= _WAIT_SHARE * run:
            yield Occurrence(
                kinds.SLOW_RANK,
                _place(late.process),
                late.wait,
                f"In {late.calls:,} calls of {late.kind[0]}, {late.process.label} spent "
                f"{units.seconds(late.own_mean)} on average and the other ranks "
                f"{units.seconds(late.peer_mean)}, so it came last. That cost the job about "
                f"{units.seconds(late.wait)}. Each rank's longest call is left out as start-up.",
                f"the other ranks wait for {late.process.label} in {late.kind[0]}",
            )


def _place(process: Process) -> str:
    return f"{process.label} on {process.host}"
