"""Cuts gpu.work that no step or request launched, as it may last far longer than a window."""

import numpy as np

from otel_gpu.recording.device_time import ON_DEVICE
from otel_gpu.recording.spans import Rows, Spans, find
from otel_gpu.schema import OperationType


def cut_work(spans: Spans, chosen: Rows, starts: Rows, ends: Rows) -> tuple[Rows, Rows, Rows]:
    """Cuts the `chosen` gpu.work spans to the window, whose times are given for each process.

    An operation with a span counts if it began inside. Of those with none, so many count that the
    operations are spread evenly: a budget gives spans mostly to the first ones.

    Returns all work, the share of those with no span that is left of each (NaN if it is whole),
    and which operation spans are left.
    """
    work, operations = spans.work.copy(), spans.operations
    first, last = starts[work["process"]], ends[work["process"]]
    chosen = chosen & ((work["start"] < first) | (work["end"] > last))
    start, end = np.maximum(work["start"], first), np.minimum(work["end"], last)
    of_length = (end - start).clip(0) / (work["end"] - work["start"]).clip(1)

    work_of = find(work["id"], operations["parent"])
    affected = np.append(chosen, False)[work_of]
    rows, owners = operations[affected], work_of[affected]
    inside = (first[owners] <= rows["start"]) & (rows["start"] < last[owners])
    seconds = (rows["end"] - rows["start"]) / 1e9

    def is_of(*types: str) -> Rows:
        return np.isin(rows["type"], [spans.text_index(each) for each in types])

    # A collective that was timed on the host has no stream.
    on_device = is_of(*ON_DEVICE) | (is_of(OperationType.COLLECTIVE) & ~np.isnan(rows["stream"]))
    counts = work["operations"]
    missing = counts * of_length - np.bincount(owners, inside, len(work))
    without_span = counts - np.bincount(owners, minlength=len(work))
    shares = np.where(chosen, np.nan_to_num(missing / without_span.clip(1)).clip(0, 1), np.nan)
    for key, each in {
        "operations": np.ones(len(rows)),
        "time": seconds * on_device,
        "waits": seconds * is_of(OperationType.SYNC),
        "size": np.nan_to_num(rows["size"]) * is_of(OperationType.MEMCPY),
    }.items():
        with_span, kept = (np.bincount(owners, e, len(work)) for e in (each, each * inside))
        work[key][chosen] = (kept + (work[key] - with_span).clip(0) * shares)[chosen]
    work["operations"] = work["operations"].round()
    of_time = np.nan_to_num(work["time"] / spans.work["time"].clip(1e-12))[chosen]
    for key in "busy", "exposed":
        work[key][chosen] *= of_time
    np.maximum.at(end, owners[inside & on_device], rows["end"][inside & on_device])
    work["start"][chosen], work["end"][chosen] = start[chosen], end[chosen]

    is_left = np.ones(len(operations), bool)
    is_left[affected] = inside
    return work, shares, is_left
