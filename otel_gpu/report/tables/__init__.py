"""A report's tables, in the order that they are shown."""

from otel_gpu.recording.loader import Recording
from otel_gpu.report.table import Table
from otel_gpu.report.tables import application, collectives, devices, kernels, memory, verdicts

_MAKERS = (
    devices.busy,
    application.steps,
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


def build(recording: Recording) -> list[Table]:
    return [make(recording) for make in _MAKERS]
