"""The figures at the top of the page: the verdict's shares, and a few totals."""

from typing import NamedTuple

from otel_gpu import units
from otel_gpu.report.contents import Report
from otel_gpu.report.page.plotting import BLUE, GREY, ORANGE, PURPLE
from otel_gpu.report.verdict import IDLE

_SHARES = {
    "kernels": (BLUE, "the GPU computes"),
    "communication": (PURPLE, "collectives with no kernel beside them"),
    "copies": (ORANGE, "copies and fills alone"),
    IDLE: (GREY, "nothing runs"),
}


class Share(NamedTuple):
    name: str
    percent: int
    time: str
    colour: str
    meaning: str


class Headline(NamedTuple):
    name: str
    value: str
    meaning: str


def shares(report: Report) -> list[Share]:
    parts = report.verdict.shares
    percents = units.percentages([seconds for _, seconds in parts]) if parts else []
    return [
        Share(name, percent, units.seconds(seconds), *_SHARES.get(name, (GREY, "")))
        for (name, seconds), percent in zip(parts, percents, strict=True)
    ]


def headlines(report: Report) -> list[Headline]:
    def total(table: str, key: str) -> float:
        return sum(float(row[key] or 0) for row in report.table(table).rows)

    if not any(process.has_totals for process in report.recording.processes):
        return []
    summed = ", summed" * (len(report.table("devices").rows) > 1)
    energy = total("power", "energy")
    candidates = [
        ("GPU busy", units.seconds(total("devices", "busy")), f"in the whole run{summed}"),
        ("Kernels", units.count(total("kernels", "count")), "launches"),
        ("Copied", units.size(total("transfers", "size")), "in every direction"),
        ("Energy", units.joules(energy) if energy else "", "of the whole card, whoever used it"),
        ("Dropped", units.count(total("dropped", "count")), "records that were lost"),
    ]
    return [Headline(*candidate) for candidate in candidates if candidate[1]]
