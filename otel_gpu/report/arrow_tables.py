"""A recording's spans and its report's tables, in Apache Arrow."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import STEP_PARTS
from otel_gpu.report.rereading import whole_spans
from otel_gpu.report.steps import Steps
from otel_gpu.report.table import Table
from otel_gpu.schema import SCOPE_NAME, Attribute, SpanName
from otel_gpu.sdk.objects import attributes

try:
    import pyarrow as pa
except ImportError as error:
    raise ImportError("tables need pyarrow: pip install 'otel-gpu[arrow]'") from error

_TIME = pa.int64()  # Nanoseconds. As timestamps, they could not become Python's own without pandas.
_SPAN = pa.schema(
    {
        **dict.fromkeys(["process", "kind", "name"], pa.string()),
        **dict.fromkeys(["trace_id", "span_id", "parent_id"], pa.string()),
        "start": _TIME,
        "end": _TIME,
        "duration": pa.float64(),
        "failed": pa.bool_(),
    }
)


def of_report(table: Table) -> pa.Table:
    columns = {}
    for column in table.columns:
        cells = _array([row.get(column.key) for row in table.rows])
        if pa.types.is_null(cells.type):  # So that a column has one type in every recording.
            cells = cells.cast(pa.float64() if column.unit else pa.string())
        columns[column.key] = cells
    return pa.table(columns)


def of_steps(all_steps: list[Steps]) -> pa.Table:
    def column(cells: Callable[[Steps], Any], kind: pa.DataType) -> pa.ChunkedArray:
        chunks = (np.broadcast_to(cells(steps), len(steps)) for steps in all_steps)
        return pa.chunked_array([pa.array(each, kind, from_pandas=True) for each in chunks], kind)

    seconds = pa.float64()
    return pa.table(
        {
            "process": column(lambda steps: steps.process.label, pa.string()),
            "name": column(lambda steps: steps.name, pa.string()),
            "number": column(lambda steps: steps.number, pa.int64()),
            "start": column(lambda steps: steps.start, _TIME),
            "end": column(lambda steps: steps.end, _TIME),
            "duration": column(lambda steps: steps.seconds, seconds),
            "busy": column(lambda steps: steps.busy, seconds),
            **{
                part: column(lambda steps, part=part: steps.parts.get(part, np.nan), seconds)  # type: ignore[misc]
                for part in STEP_PARTS
            },
            "operations": column(lambda steps: steps.operations, pa.int64()),
            "slow": column(lambda steps: steps.slow, pa.bool_()),
            "failed": column(lambda steps: steps.failed, pa.bool_()),
        }
    )


def of_spans(recording: Recording) -> pa.Table:
    """Each attribute is a column too. One that has a fixed column's name gets a prefix."""
    fixed = []
    cells: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, (process, is_ours, span) in enumerate(_spans(recording)):
        found = attributes(span.attributes)
        for key, value in found.items():
            cells[key][row] = value
        start, end = span.start_time_unix_nano, span.end_time_unix_nano
        ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex() or None
        kind = _kind(span.name, found) if is_ours else "application"
        failed = span.status.code == Status.STATUS_CODE_ERROR
        fixed.append((process, kind, span.name, *ids, start, end, (end - start) / 1e9, failed))
    columns = {
        field.name: pa.array([row[at] for row in fixed], field.type)
        for at, field in enumerate(_SPAN)
    }
    for key, values in sorted(cells.items()):
        places = np.full(len(fixed), -1)
        places[list(values)] = np.arange(len(values))
        spread = _array(list(values.values())).take(pa.array(places, mask=places < 0))
        columns[f"attribute.{key}" if key in _SPAN.names else key] = spread
    return pa.table(columns)


def _array(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # A program may give one attribute several types.
        return pa.array([None if value is None else str(value) for value in values])


def _kind(name: str, found: dict[str, Any]) -> str:
    if Attribute.RANGE_KIND in found:
        return str(found[Attribute.RANGE_KIND])
    if Attribute.OPERATION_TIME not in found:
        return "operation"
    return "work" if name == SpanName.WORK and Attribute.OPERATION_TYPE not in found else "roll_up"


def _spans(recording: Recording) -> Iterator[tuple[str, bool, Span]]:
    """Those of the report, and their roll-ups. Each has its process, and whether it is ours."""
    spans = recording.spans
    chosen = np.zeros(spans.count, bool)
    for rows in spans.application, spans.work, spans.operations:
        chosen[rows["at"]] = True
    work = set(spans.work["id"].tolist())
    for process, at, scope, span in whole_spans(recording, "the table"):
        parent = int.from_bytes(span.parent_span_id, "big", signed=True)
        if chosen[at] or (
            parent in work and Attribute.OPERATION_TIME in attributes(span.attributes)
        ):
            yield recording.processes[process].label, scope == SCOPE_NAME, span
