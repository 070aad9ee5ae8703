"""What is worth changing, each with its evidence. docs/report.md gives the thresholds."""

from dataclasses import dataclass
from itertools import groupby

from otel_gpu.recording.loader import Recording
from otel_gpu.report.findings import copies, host, others
from otel_gpu.report.findings.kinds import Kind, Occurrence
from otel_gpu.report.findings.loop import Loop
from otel_gpu.report.table import Column, Table

_OF_A_DEVICE = (
    host.launch_bound,
    host.starved,
    host.needless_waits,
    copies.pageable,
    copies.tiny,
)
_OF_THE_RECORDING = (others.low_occupancy, others.slow_rank, others.thrashing)
_PLACES_NAMED = 3


@dataclass(frozen=True)
class Finding:
    kind: Kind
    places: list[str]  # The worst first. The evidence and the cost are its own.
    evidence: str
    seconds: float

    @property
    def where(self) -> str:
        more = len(self.places) - _PLACES_NAMED
        return "; ".join(self.places[:_PLACES_NAMED]) + f" and {more} more" * (more > 0)


def find(recording: Recording) -> list[Finding]:
    """The costliest first."""
    occurrences: list[Occurrence | None] = [
        each for rule in _OF_THE_RECORDING for each in rule(recording)
    ]
    for device in recording.devices():
        loop = Loop.of(device)
        occurrences += (rule(loop, recording) for rule in _OF_A_DEVICE)
    findings = []
    ordered = sorted(filter(None, occurrences), key=lambda each: (each.kind, -each.seconds))
    for kind, same in groupby(ordered, lambda each: each.kind):
        worst, *rest = same
        places = list(dict.fromkeys(each.place for each in (worst, *rest)))
        findings.append(Finding(kind, places, worst.evidence, worst.seconds))
    return sorted(findings, key=lambda finding: -finding.seconds)


def as_table(findings: list[Finding]) -> Table:
    columns = [
        Column(key, key) for key in ("id", "title", "where", "seconds", "evidence", "advice")
    ]
    return Table(
        "findings",
        "Findings",
        columns,
        [
            {
                **finding.kind._asdict(),
                "where": "; ".join(finding.places),
                "seconds": finding.seconds,
                "evidence": finding.evidence,
            }
            for finding in findings
        ],
    )
