"""Picks the spans that are steps or requests, and sums the GPU work under each."""

import re
from typing import NamedTuple

import numpy as np
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.span_tree import DEEPEST, FEWEST_REPEATS, with_ancestors
from otel_gpu.recording.spans import STEP_PARTS, Rows, Spans
from otel_gpu.report.steps.sequence import Descendants, Steps

SERVING = Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CONSUMER
_MOST_NAMES = 20  # For each process. More are reached where names hold ids.
_OVERLAPPING_SHARE = 0.1
_REQUEST = re.compile(r"^(GET|POST|PUT|PATCH|DELETE)\b|[Rr]equest")
_COUNTED = re.compile(r"(.*[^\W\d_])[ _#:=-]*([0-9]{1,15})")


class _Names(NamedTuple):
    """Of the application spans. "iteration 7" has the name "iteration", and the number 7."""

    keys: Rows  # Equal for the spans of one name in one process.
    numbers: Rows
    texts: list[str]  # A key, modulo their count, is a place among them.


def read_steps(recording: Recording) -> list[Steps]:
    """By process, and in each the name with most GPU time first."""
    spans = recording.spans
    application = spans.application
    has_work = with_ancestors(spans.launchers, spans.parents)
    names = _names(spans, has_work)
    keys = names.keys
    descendants = Descendants(spans, _outermost(_candidates(spans, keys, has_work), spans.parents))
    places = np.flatnonzero(descendants.step_of == np.arange(len(application)))
    places = places[np.lexsort((application["start"][places], keys[places]))]
    # Each gpu.work's step, as a place in `places`. The cell after the last is for those with none.
    cell_of = np.full(len(application) + 1, len(places))
    cell_of[places] = np.arange(len(places))
    cells = cell_of[np.append(descendants.step_of, -1)[spans.launchers]]
    sums = _sum_work(spans.work, cells, len(places))

    distinct, firsts, counts = np.unique(keys[places], return_index=True, return_counts=True)
    processes = distinct // len(names.texts)
    ranked = np.lexsort((-np.add.reduceat(sums["busy"], firsts), processes))
    ranked = ranked[np.arange(len(ranked)) - np.searchsorted(processes, processes) < _MOST_NAMES]
    return [
        _steps(recording, descendants, names, places[each], {k: v[each] for k, v in sums.items()})
        for each in map(slice, firsts[ranked], (firsts + counts)[ranked])
    ]


def _names(spans: Spans, has_work: Rows) -> _Names:
    application = spans.application
    processes, names = application["process"].astype(np.int64), application["name"]
    # "layer 7" comes again in every step, and is left as it is.
    distinct, counts = np.unique(spans.name_keys()[has_work], return_counts=True)
    of_keys = distinct % len(spans.texts)
    stem_of, number_of = np.arange(len(spans.texts)), np.full(len(spans.texts), -1)
    stems: dict[str, int] = {}
    for name in np.setdiff1d(of_keys, of_keys[counts > 1]).tolist():
        if counted := _COUNTED.fullmatch(spans.texts[name]):
            stem_of[name] = len(spans.texts) + stems.setdefault(counted[1], len(stems))
            number_of[name] = int(counted[2])
    texts = [*spans.texts, *stems]
    numbers = np.where(application["number"] >= 0, application["number"], number_of[names])
    return _Names(processes * len(texts) + stem_of[names], numbers, texts)


def _candidates(spans: Spans, keys: Rows, has_work: Rows) -> Rows:
    """Spans with GPU work that are marked as a step or a request, or whose name repeats."""
    application = spans.application
    numbered = application["number"] >= 0
    marked = has_work & (numbered | np.isin(application["kind"], SERVING))
    _, names, counts = np.unique(keys[has_work], return_inverse=True, return_counts=True)
    repeats = has_work.copy()
    repeats[has_work] = counts[names] >= FEWEST_REPEATS
    # An epoch repeats too, but the steps in it say what they are.
    return np.asarray(marked | (repeats & ~with_ancestors(np.flatnonzero(marked), spans.parents)))


def _outermost(is_candidate: Rows, parents: Rows) -> Rows:
    """For each span, the highest candidate among it and its ancestors, or -1."""
    highest = np.full(len(parents), -1, np.int32)
    at = above = np.arange(len(parents))
    for _ in range(DEEPEST):
        found = is_candidate[above]
        highest[at[found]] = above[found]
        above = parents[above]
        at, above = at[above >= 0], above[above >= 0]
    return highest


def _sum_work(work: Rows, cells: Rows, count: int) -> dict[str, Rows]:
    """For each step. Times on several devices are averaged, so that they fit in the step."""
    devices = int(work["device"].max(initial=0)) + 1

    def count_devices(chosen: Rows) -> Rows:
        pairs = np.unique(cells[chosen] * devices + work["device"][chosen])
        return np.bincount(pairs // devices, minlength=count + 1)[:count]

    def total(key: str) -> Rows:
        return np.bincount(cells, np.nan_to_num(work[key]), count + 1)[:count].astype(float)

    is_split = ~np.isnan(work["idle"])
    sums = {key: total(key) for key in ("operations", "waits", "size")}
    sums["split_devices"] = count_devices(is_split)
    if is_split.any():
        sums |= {key: total(key) / sums["split_devices"].clip(1) for key in STEP_PARTS}
    busy_devices = count_devices(work["busy"] > 0).clip(1)
    sums |= {key: total(key) / busy_devices for key in ("busy", "exposed")}
    first, last = np.full(count + 1, np.iinfo(np.int64).max), np.zeros(count + 1, np.int64)
    np.minimum.at(first, cells[is_split], work["start"][is_split])
    np.maximum.at(last, cells, work["end"])
    return sums | {"split_start": first[:count], "work_end": last[:count]}


def _steps(
    recording: Recording,
    descendants: Descendants,
    names: _Names,
    places: Rows,
    sums: dict[str, Rows],
) -> Steps:
    # A training step with no split has put nothing on a device, as when its loader had run out.
    is_split = (sums["split_devices"] > 0) & (names.numbers[places] >= 0)  # Not an evaluation.
    if is_split.any():
        places, sums = places[is_split], {key: cells[is_split] for key, cells in sums.items()}
    rows = recording.spans.application
    start, end = rows["start"][places], rows["end"][places]
    name, numbers = names.texts[names.keys[places[0]] % len(names.texts)], names.numbers[places]
    is_numbered = bool((numbers >= 0).all())
    are_requests = bool(np.isin(rows["kind"][places], SERVING).any() or _REQUEST.search(name))
    overlap = bool(np.count_nonzero(start[1:] < end[:-1]) > _OVERLAPPING_SHARE * len(places))
    busy, communication = sums["busy"], sums["exposed"]
    parts = {}
    if is_split.any():
        parts = {part: sums[part] for part in STEP_PARTS}
        seconds = np.sum(list(parts.values()), axis=0)
        busy, communication = seconds - parts["idle"], parts["communication"]
        start = sums["split_start"]
        end = start + np.rint(seconds * 1e9).astype(np.int64)
    else:
        if not are_requests and not overlap:
            end = np.maximum.accumulate(np.maximum(end, sums["work_end"]))
            start = np.maximum(start, np.append(0, end[:-1]))
        seconds = (end - start) / 1e9
    process = int(rows["process"][places[0]])
    return Steps(
        process=recording.processes[process],
        process_index=process,
        name=name,
        are_requests=are_requests,
        overlap=overlap and not parts,
        is_numbered=is_numbered,
        span=places,
        number=numbers if is_numbered else np.arange(len(places)),
        start=start,
        end=end,
        seconds=seconds,
        busy=busy,
        communication=communication,
        operations=sums["operations"],
        waits=sums["waits"],
        copied=sums["size"],
        failed=rows["failed"][places],
        parts=parts,
        descendants=descendants,
    )
