"""The timeline's spans, packed for page.js, which draws as many as the zoom can show."""

import base64
import zlib
from typing import Any

import numpy as np

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import Rows, find, groups
from otel_gpu.recording.totals import group
from otel_gpu.report import lanes
from otel_gpu.report.tables.application import ON_DEVICE
from otel_gpu.schema import Attribute, Metric, SpanName
from otel_gpu.units import printable

_MOST_SPANS = 2_000_000
# Further tracks and depths are drawn over the last.
_TRACKS, _DEPTHS = 4, 6


def build(recording: Recording) -> dict[str, Any] | None:
    spans, origin = recording.spans, lanes.origin(recording)
    starts = np.concatenate([r["start"] for r in (spans.application, spans.work, spans.operations)])
    if not len(starts):
        return None
    until = np.partition(starts, last := min(len(starts), _MOST_SPANS) - 1)[last]
    # Work is named after the span that launched it.
    owners = find(spans.application["id"], spans.work["parent"])
    work_names = np.append(spans.application["name"], spans.text_index(SpanName.WORK))[owners]
    rows, used = [], np.zeros(len(spans.texts), bool)
    for lane in lanes.lay_out(recording):
        of_kind = getattr(spans, lane.kind)
        keys = lane.tracks.clip(max=_TRACKS - 1) * _DEPTHS + lane.depths.clip(max=_DEPTHS - 1)
        for key, chosen in groups(keys):
            at = lane.places[chosen]
            at = at[of_kind["start"][at] <= until]
            start, end = of_kind["start"][at], of_kind["end"][at]
            names = (work_names if lane.kind == "work" else of_kind["name"])[at]
            used[names] = True
            columns = {
                "start": ((start - origin) / 1e6).astype("<f8"),
                "length": ((end - start) / 1e6).astype("<f4"),
                "name": names.astype("<u4"),
            }
            if lane.kind == "work":
                columns["busy"] = (np.nan_to_num(of_kind["busy"][at]) * 1e3).astype("<f4")
            if lane.kind == "operations":
                columns["type"] = of_kind["type"][at].astype("<u4")
                columns["size"] = np.nan_to_num(of_kind["size"][at]).astype("<f4")
                used[columns["type"]] = True
            rows.append(
                {
                    "process": lane.process,
                    "lane": printable(lane.name),
                    "first": key == 0,
                    "kind": lane.kind,
                    "columns": {name: _pack(column) for name, column in columns.items()},
                }
            )
    return {
        "processes": [printable(process.label) for process in recording.processes],
        "texts": {at: printable(spans.texts[at]) for at in np.flatnonzero(used).tolist()},
        "rows": rows,
        "caption": _caption(recording, len(starts)),
    }


def _pack(column: Rows) -> str:
    return base64.b64encode(zlib.compress(column.tobytes(), 1)).decode()


def _caption(recording: Recording, count: int) -> str:
    spans = recording.spans
    types = group(recording.processes, Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    ran = sum(types[name,].count for name in ON_DEVICE)
    drawn = np.isin(spans.operations["type"], list(map(spans.text_index, ON_DEVICE))).sum()
    caption = "" if recording.has_all_spans else "Not the whole run: the recording lacks spans. "
    if drawn < ran:
        caption += (
            f"The streams show the {drawn:,} of {ran:,} operations that have a span of their own, "
            "so a gap there need not be idle time. OTEL_GPU_MAX_SPANS_PER_TRACE=0 records all. "
        )
    if count > _MOST_SPANS:
        caption += f"The first {_MOST_SPANS:,} of {count:,} spans are here; --perfetto has all."
    return caption
