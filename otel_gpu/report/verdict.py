"""What a report opens with: where the wall time went, why, and what to try first."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from otel_gpu import units
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import Finding, kinds
from otel_gpu.report.loop import LONG_GAP, Loop
from otel_gpu.report.table import Column, Record, Table

IDLE = "idle"
_HELPER_SHARE = 0.1  # A device with less of the busiest one's work is no part of the loop.
_MOSTLY = 0.5
_FINDINGS_TOLD = 3
_NOTABLE_SHARE = 0.05  # Of the wall time.
_EXPLAIN_IDLE = {
    kind.id for kind in (kinds.LAUNCH_BOUND, kinds.STARVED, kinds.NEEDLESS_WAITS, kinds.SLOW_STEPS)
}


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
    parts = [f"{percent}% {label}" for percent, (label, _) in ranked if percent]
    loop, whole = loops[0], units.seconds(sum(seconds))
    steps, between = loop.steps, ""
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
    each = " on the GPU" if len(loops) == 1 else f" on the average of {len(loops):,} GPUs"
    return f"{subject}{each}{between}: {units.listed(parts)}."


def _why(analysis: Analysis, loops: list[Loop], findings: list[Finding]) -> list[str]:
    clauses = [finding.summary for finding in findings[:_FINDINGS_TOLD]]
    advice, seconds = (findings[0].kind.advice, findings[0].seconds) if findings else ("", 0.0)
    is_idle = sum(loop.idle for loop in loops) > _MOSTLY * sum(loop.seconds for loop in loops)
    if is_idle and not any(each.kind.id in _EXPLAIN_IDLE for each in findings[:_FINDINGS_TOLD]):
        clause, its_advice, its_seconds = _largest_idle_part(analysis, loops)
        clauses.append(clause)
        if not findings:
            advice, seconds = its_advice, its_seconds
    if not clauses:
        return ["Nothing stands out."] if loops else []
    sentences = [units.sentence("; ".join(clauses))]
    if advice:
        first = advice.split(". ")[0].rstrip(".")
        stake = f", with {units.seconds(seconds)} at stake" if seconds else ""
        sentences.append(f"Try this first{stake}: {first[0].lower()}{first[1:]}.")
    return sentences


def _largest_idle_part(analysis: Analysis, loops: list[Loop]) -> tuple[str, str, float]:
    """A clause, advice and the seconds at stake, for idle time that no finding accounts for."""
    program = analysis.programs[loops[0].process_index]
    limit = f"{LONG_GAP * 1e3:g} ms"
    pauses = kinds.FOR_PAUSES[program]
    parts = [
        (f"in gaps of under {limit} between operations", kinds.FOR_LAUNCHES[program], "short_gaps"),
        (f"in pauses of {limit} or more, with no work from the host", pauses, "pauses"),
        ("in a few long pauses, with no work from the host", pauses, "stalls"),
        ("when there is no request to serve, so the GPU has room for more", "", "no_request"),
    ]
    seconds, where, advice = max(
        (fmean(getattr(loop, part) for loop in loops), where, advice)
        for where, advice, part in parts
    )
    return f"about {units.seconds(seconds)} of the idle time is {where}", advice, seconds
