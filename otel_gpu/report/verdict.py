"""What a report opens with: where the wall time went, why, and what to try first."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from otel_gpu import units
from otel_gpu.report.analysis import Analysis, Program
from otel_gpu.report.findings import Finding, kinds
from otel_gpu.report.loop import LONG_GAP, Loop
from otel_gpu.report.steps.causes import Reason
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Metric

IDLE = "idle"
_HELPER_SHARE = 0.1  # A device with less of the busiest one's work is no part of the loop.
_MOSTLY = 0.5
_LAUNCH_GAP = 100e-6
_FINDINGS_TOLD = 3
_NOTABLE_SHARE = 0.05  # Of the wall time.
# For each part of a `Loop` but its kernels, the findings that can say why it is large.
_EXPLAINED_BY = {
    "idle": (kinds.LAUNCH_BOUND, kinds.STARVED, kinds.NEEDLESS_WAITS, kinds.SLOW_STEPS),
    "communication": (kinds.SLOW_RANK,),
    "copies": (kinds.PAGEABLE_COPIES, kinds.TINY_COPIES),
}


class _Lead(NamedTuple):
    clause: str
    advice: str
    seconds: float


@dataclass(frozen=True)
class Verdict:
    text: str  # One to three sentences.
    shares: list[tuple[str, float]]  # A label and seconds. They add up to the time considered.

    @classmethod
    def of(cls, analysis: Analysis, findings: list[Finding]) -> "Verdict":
        most = max((loop.busy for loop in analysis.loops), default=0)
        loops = [loop for loop in analysis.loops if 0 < _HELPER_SHARE * most <= loop.busy]
        parts = {
            "kernels": [loop.compute for loop in loops],
            "communication": [loop.communication for loop in loops],
            "copies": [loop.copies for loop in loops],
            IDLE: [loop.idle for loop in loops],
        }
        shares = [(label, fmean(each)) for label, each in parts.items() if any(each)]
        opening = _where_time_went(loops, shares) if loops else "No GPU time was counted."
        return cls(" ".join([opening, *_why(analysis, loops, findings)]), shares)

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.shares)

    def as_table(self) -> Table:
        columns = [
            Column("part", "Part"),
            Column("seconds", "Time", units.seconds),
            Column("share", "Share", units.share),
            Column("verdict", "Verdict"),
        ]
        whole = self.seconds
        rows: list[Record] = [{"part": "all", "seconds": whole, "share": 1.0, "verdict": self.text}]
        for label, seconds in self.shares:
            rows.append({"part": label, "seconds": seconds, "share": seconds / whole})
        return Table("summary", "Where the time went", columns, rows)


def _where_time_went(loops: list[Loop], shares: list[tuple[str, float]]) -> str:
    seconds = [time for _, time in shares]
    ranked = sorted(zip(units.percentages(seconds), shares, strict=True), key=lambda e: -e[1][1])
    parts = [
        f"{percent}% {'in ' * (label != IDLE)}{label}" for percent, (label, _) in ranked if percent
    ]
    loop, whole = loops[0], units.seconds(sum(seconds))
    steps, between = loop.steps, ""
    if not loop.is_idle_known and loop.device.process.is_sample:
        return f"The sampled work took {whole}. A sample does not tell a part's idle time."
    if not loop.is_idle_known:
        return f"The GPU was busy for {whole}, and the recording does not tell its idle time."
    if steps and steps.parts:
        count = units.plural(len(steps) - steps.warm_up, "step")
        subject = f"{'After start-up, ' * bool(steps.warm_up)}{count} took {whole}"
        # Only where no step was left out between two is that time known to be no step's.
        gaps = (steps.start[1:] - steps.end[:-1])[np.diff(steps.number) == 1]
        if (outside := gaps.clip(0).sum() / 1e9) >= _NOTABLE_SHARE * sum(seconds):
            between = f" (not counting {units.seconds(outside)} between steps, as for evaluation)"
    elif loop.start is None:
        subject = f"Without start-up and other one-off pauses, the run took {whole}"
    else:
        subject = f"After start-up, the run took {whole}"
    who = "the GPU spent" if len(loops) == 1 else f"the {len(loops):,} GPUs spent on average"
    return f"{subject}{between}, which {who} {units.listed(parts)}."


def _why(analysis: Analysis, loops: list[Loop], findings: list[Finding]) -> list[str]:
    told = findings[:_FINDINGS_TOLD]
    # What ends a run matters whatever time it has taken so far.
    leads = [_Lead(f.summary, f.kind.advice, 0 if f.is_fatal else f.seconds) for f in told]
    if loops and (rest := _unexplained(analysis, loops, {each.kind.id for each in told})):
        # A faster kernel is no help to a GPU that mostly waits.
        is_first = bool(told and rest.advice) and 0 < leads[0].seconds < rest.seconds / 2
        leads.insert(0 if is_first else len(leads), rest)
    if not leads:
        return ["Nothing stands out."] if loops else []
    sentences = [units.sentence("; ".join(lead.clause for lead in leads))]
    if advice := leads[0].advice.split(". ")[0].rstrip("."):
        stake = f", with {units.seconds(leads[0].seconds)} at stake" if leads[0].seconds else ""
        sentences.append(f"Try this first{stake}: {advice[0].lower()}{advice[1:]}.")
    return sentences


def _unexplained(analysis: Analysis, loops: list[Loop], told: set[str]) -> _Lead | None:
    """For a GPU that mostly runs no kernel, its largest other part, unless a finding covers it."""

    def mean(part: str) -> float:
        return fmean(getattr(loop, part) for loop in loops)

    largest = max(_EXPLAINED_BY, key=mean)
    if mean(largest) <= _MOSTLY * mean("seconds") or told & {k.id for k in _EXPLAINED_BY[largest]}:
        return None
    if largest == "communication":
        return _Lead("no kernel runs beside those collectives", kinds.FOR_EXPOSED, mean(largest))
    if largest == "copies":
        advice = kinds.FOR_REASON[Reason.COPIES]
        return _Lead("no kernel runs beside those copies", advice, mean(largest))
    program = analysis.programs[loops[0].process_index]
    limit, for_pauses = f"{LONG_GAP * 1e3:g} ms", kinds.FOR_PAUSES[program]
    idle = {
        "short_gaps": (f"in gaps of under {limit} between operations", kinds.FOR_LAUNCHES[program]),
        "pauses": (f"in pauses of {limit} or more, with no work from this process", for_pauses),
        "stalls": ("in a few long pauses, with no work from this process", for_pauses),
        "no_request": ("spent with no request to serve, so the GPU has room for more", ""),
    }
    if not loops[0].gaps.are_known:
        idle["stalls"] = _without_gaps(loops[0], program)
    if program is Program.SERVER and loops[0].start is None:
        idle["pauses"] = f"in pauses of {limit} or more, as between requests", ""
    part = max(idle, key=mean)
    where, advice = idle[part]
    return _Lead(
        f"about {units.seconds(mean(part))} of the idle time is {where}", advice, mean(part)
    )


def _without_gaps(loop: Loop, program: Program) -> tuple[str, str]:
    """Only their mean is known."""
    process = loop.device.process
    operations = process.amount(Metric.OPERATION_DURATION, loop.device.id).count
    each = loop.stalls / max(operations, 1)
    advice = kinds.FOR_LAUNCHES if each < _LAUNCH_GAP else kinds.FOR_PAUSES
    return f"between operations, {units.seconds(each)} for each on average", advice[program]
