"""The timeline's spans, packed for scripts/spans.js, which draws as many as the zoom can show.

There a span is a place in one set of columns: the program's spans come first, then their GPU work,
then the operations. So a column that only the first kinds have can end early.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from otel_gpu.recording.device_time import ON_DEVICE
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.span_tree import NO_SPAN, NOT_RECORDED
from otel_gpu.recording.spans import Rows, Spans, find, groups
from otel_gpu.recording.totals import group
from otel_gpu.report import lanes
from otel_gpu.report.page import glossary
from otel_gpu.report.page.attributes import pack_attributes
from otel_gpu.report.page.nested_work import nest_work
from otel_gpu.report.page.packing import pack
from otel_gpu.report.steps import Steps
from otel_gpu.schema import Attribute, Metric
from otel_gpu.units import printable

_MOST_SPANS = 2_000_000
_KINDS = "application", "work", "operations"
# Further tracks and depths are drawn over the last.
_TRACKS, _DEPTHS = 4, 6
_MAIN_DEPTHS = 2  # A step and its phases.


class Timeline(NamedTuple):
    data: dict[str, Any]
    caption: str
    place_of: Rows  # For each of `Spans.application`, its place in the columns, or -1.


def build(recording: Recording, every_steps: Iterable[Steps] = ()) -> Timeline | None:
    """`every_steps` gives spans their numbers, and says which were slow."""
    spans = recording.spans
    count = sum(len(getattr(spans, kind)) for kind in _KINDS)
    if not count:
        return None
    parents, nested = spans.parents, nest_work(spans)
    launchers = np.append(spans.launchers, -1)  # The last stands for work that is missing.
    spans = replace(spans, work=nested.work)
    # Work under no span overlaps the rest, so it gets rows of its own, below.
    depths = np.where(launchers[:-1] < 0, _DEPTHS, nested.depths.clip(max=_DEPTHS - 1))
    rows, chosen = _rows(replace(recording, spans=spans), depths)
    application, work, operations = (chosen[kind] for kind in _KINDS)

    def of_all(column: str) -> Rows:
        return np.concatenate([getattr(spans, kind)[column][chosen[kind]] for kind in _KINDS])

    def of_work(values: Rows) -> Rows:
        return np.concatenate([np.zeros(len(application), values.dtype), values[work]])

    place_of = np.full(len(spans.application) + 1, -1, np.int32)  # The last is for no span.
    place_of[application] = np.arange(len(application))
    works_of_operations = find(spans.work["id"], spans.operations["parent"][operations])
    under = np.concatenate([parents[application], launchers[work], launchers[works_of_operations]])
    # Work is named after the span that launched it.
    texts = [*spans.texts, NO_SPAN, NOT_RECORDED]
    span_names = np.append(spans.application["name"], len(texts) - 1)
    work_names = np.where(spans.work["parent"] == 0, len(texts) - 2, span_names[launchers[:-1]])
    names = np.concatenate(
        [span_names[application], work_names[work], spans.operations["name"][operations]]
    )
    types = np.pad(spans.operations["type"][operations], (len(application) + len(work), 0))
    errors = spans.application["error"][application]
    numbers, slow = spans.application["number"].copy(), np.zeros(len(spans.application), bool)
    for steps in every_steps:
        numbers[steps.span], slow[steps.span] = steps.number, steps.slow
    columns = {
        "start": pack(of_all("start") - lanes.origin(recording), "f8", differences=True),
        "length": pack(of_all("end") - of_all("start"), "f8"),
        "name": pack(names, "i4"),
        "type": pack(types, "i4"),
        "under": pack(place_of[under], "i4", differences=True),
        "number": pack(numbers[application], "f8"),
        "failed": pack(spans.application["failed"][application], "u1"),
        "error": pack(errors, "i4"),
        "slow": pack(slow[application], "u1"),
        "busy": pack(of_work(np.rint(spans.work["busy"] * 1e9)), "f8"),
        "operations": pack(of_work(spans.work["operations"]), "f8"),
        "includes_others": pack(of_work(nested.includes_others), "u1"),
        "is_bound": pack(of_work(nested.is_bound), "u1"),
    }
    used = np.flatnonzero(np.bincount(np.concatenate([names, types, errors]))).tolist()
    data = {
        "processes": [printable(process.label) for process in recording.processes],
        "texts": {at: printable(texts[at]) for at in used},
        "rows": rows,
        "columns": columns,
        "attributes": pack_attributes(recording, of_all("at")),
        "lane_meanings": glossary.LANES,
        "attribute_meanings": glossary.ATTRIBUTES,
    }
    return Timeline(data, _caption(recording, len(names), count), place_of[:-1])


def _rows(recording: Recording, work_depths: Rows) -> tuple[list[dict[str, Any]], dict[str, Rows]]:
    """The rows from the top down, and for each kind the places of its spans, row after row."""
    is_kept = _kept(recording.spans)
    rows: list[dict[str, Any]] = []
    places = {kind: [np.zeros(0, int)] for kind in _KINDS}
    for lane in lanes.lay_out(recording, work_depths):
        keys = lane.tracks.clip(max=_TRACKS - 1) * _DEPTHS + lane.depths.clip(max=_DEPTHS - 1)
        kept = is_kept[lane.kind][lane.places]
        in_lane = lane.places[kept]
        for key, chosen in groups(keys[kept]):
            depth = work_depths[in_lane[0]] if lane.kind == "work" else key
            places[lane.kind].append(in_lane[chosen])
            rows.append(
                {
                    "process": lane.process,
                    "lane": printable(lane.name),
                    "role": lane.role,
                    "kind": lane.kind,
                    "is_main": bool(lane.kind != "operations" and max(key, depth) < _MAIN_DEPTHS),
                }
            )
    first = 0
    for kind in _KINDS:
        of_kind = (row for row in rows if row["kind"] == kind)
        for row, in_row in zip(of_kind, places[kind][1:], strict=True):
            row["first"], row["stop"] = first, first + len(in_row)
            first = row["stop"]
    return rows, {kind: np.concatenate(each) for kind, each in places.items()}


def _kept(spans: Spans) -> dict[str, Rows]:
    """The earliest that there is room for. Operations get what the others leave."""
    kept: dict[str, Rows] = {}
    room = _MOST_SPANS
    for kinds in _KINDS[:2], _KINDS[2:]:
        starts = np.concatenate([getattr(spans, kind)["start"] for kind in kinds])
        before = np.partition(starts, room)[room] if len(starts) > room else np.iinfo("i8").max
        kept |= {kind: getattr(spans, kind)["start"] < before for kind in kinds}
        room -= int(np.count_nonzero(starts < before))
    return kept


def _caption(recording: Recording, shown: int, count: int) -> str:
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
    if shown < count:
        caption += (
            f"Only {shown:,} of {count:,} spans are here: the latest are left out, operations "
            "first. --perfetto has all. "
        )
    if len({process.host for process in recording.traced}) > 1:
        caption += "Ranks on different hosts line up only as well as the hosts' clocks agree."
    return caption
