"""A report's tables, in the order that they are shown."""

from otel_gpu.report.analysis import Analysis
from otel_gpu.report.table import Table
from otel_gpu.report.tables import (
    application,
    collectives,
    devices,
    kernels,
    memory,
    steps,
    verdicts,
)

_OF_THE_ANALYSIS = devices.busy, steps.steps, steps.slowest
_OF_THE_RECORDING = (
    application.spans,
    application.span_names,
    kernels.kernels,
    verdicts.verdicts,
    kernels.others,
    kernels.calls,
    memory.transfers,
    memory.allocations,
    collectives.collectives,
    collectives.ranks,
    memory.paging,
    devices.power,
    devices.dropped,
)


def build(analysis: Analysis) -> list[Table]:
    return [
        *(make(analysis) for make in _OF_THE_ANALYSIS),
        *(make(analysis.recording) for make in _OF_THE_RECORDING),
    ]
