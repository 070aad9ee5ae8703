"""What is worth changing, each with its evidence. docs/findings.md gives the thresholds."""

from dataclasses import dataclass
from itertools import groupby

from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import copies, health, host, kernels, kinds, paging, ranks, steps
from otel_gpu.report.findings.kinds import Kind, Occurrence
from otel_gpu.report.table import Column, Table

_OF_A_DEVICE = (
    host.launch_bound,
    host.starved,
    host.needless_waits,
    copies.pageable,
    copies.tiny,
    kernels.layout_conversions,
    kernels.fp32_products,
    health.memory_growth,
)
_OF_THE_RECORDING = (
    kernels.low_occupancy,
    paging.thrashing,
    steps.slowdowns,
    health.failures,
    health.hangs,
)
_PLACES_NAMED = 3
# These end a run, so they come first whatever time is at stake.
_FATAL = kinds.HANG.id, kinds.FAILURE.id, kinds.MEMORY_GROWTH.id
# These say where or when time is lost that other findings count too, so they get a head start.
_SPECIFIC = kinds.SLOW_RANK.id, kinds.SLOWDOWN.id, kinds.SLOW_STEPS.id
_HEAD_START = 2


@dataclass(frozen=True)
class Finding:
    kind: Kind
    places: list[str]  # The worst first. The evidence and the cost are its own.
    evidence: str
    seconds: float
    summary: str

    @property
    def is_fatal(self) -> bool:
        return self.kind.id in _FATAL

    @property
    def where(self) -> str:
        more = len(self.places) - _PLACES_NAMED
        return "; ".join(self.places[:_PLACES_NAMED]) + f" and {more} more" * (more > 0)


def find(analysis: Analysis) -> list[Finding]:
    """The one to look at first comes first."""
    late = ranks.late_ranks(analysis)
    occurrences: list[Occurrence | None] = [
        *late.occurrences,
        *steps.slow_steps(analysis, late.explained),
        *(each for rule in _OF_THE_RECORDING for each in rule(analysis)),
        *(rule(loop, analysis) for loop in analysis.loops for rule in _OF_A_DEVICE),
    ]
    findings = []
    ordered = sorted(filter(None, occurrences), key=lambda each: (each.kind.id, -each.seconds))
    for _, same in groupby(ordered, lambda each: each.kind.id):
        worst, *rest = same
        places = list(dict.fromkeys(each.place for each in (worst, *rest)))
        findings.append(Finding(worst.kind, places, worst.evidence, worst.seconds, worst.summary))
    return sorted(findings, key=_urgency)


def _urgency(finding: Finding) -> tuple[int, float]:
    id_ = finding.kind.id
    weight = _HEAD_START if id_ in _SPECIFIC else 1
    return _FATAL.index(id_) if id_ in _FATAL else len(_FATAL), -weight * finding.seconds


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
