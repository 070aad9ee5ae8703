"""Cuts a recording down to a window. Each request or step is in it whole, or not at all."""

from dataclasses import replace

import numpy as np

from otel_gpu import units
from otel_gpu.recording.device_time import COVERED
from otel_gpu.recording.reader import Note, RecordingError
from otel_gpu.recording.span_tree import DEEPEST, FEWEST_REPEATS, with_ancestors
from otel_gpu.recording.spans import Rows, Spans, find, of_process, places_of
from otel_gpu.recording.totals import Process
from otel_gpu.recording.window import Bound, Window
from otel_gpu.recording.window_totals import Cut, totals_from_spans
from otel_gpu.recording.window_work import cut_work
from otel_gpu.schema import Attribute, Metric

_LATEST = 2**63 - 1


def cut_to_window(
    processes: list[Process], spans: Spans, window: Window, note: Note
) -> tuple[list[Process], Spans]:
    starts, ends = _times(processes, spans, window)
    application = spans.application.copy()

    def begins_inside(rows: Rows) -> Rows:
        at, start = rows["process"], rows["start"]
        return np.asarray((starts[at] <= start) & (start < ends[at]))

    # A span that holds the steps or requests is cut to the window, and its children are chosen.
    first, last = starts[application["process"]], ends[application["process"]]
    cut_start = np.maximum(application["start"], first)
    cut_end = np.minimum(application["end"], last)
    sticks_out = (application["start"] < first) | (application["end"] > last)
    covers_most = cut_end - cut_start > (last - first) / 2
    around = sticks_out & (cut_start < cut_end) & (covers_most | _holds_others(spans))
    around &= application["number"] < 0
    kept = around | begins_inside(application)[_outermost_inside(spans.parents, around)]
    application["start"][around], application["end"][around] = cut_start[around], cut_end[around]

    # A GPU runs behind the host, so work goes with the span that launched it.
    launchers = spans.launchers
    on_its_own = np.append(around, True)[launchers]
    edges = [_on_the_device(spans, ~on_its_own, times) for times in (starts, ends)]
    work, shares, is_left = cut_work(spans, on_its_own, *edges)
    has_any = np.isnan(shares) | (work["operations"] > 0)
    chosen = np.where(on_its_own, has_any, np.append(kept, False)[launchers])
    work, shares = work[chosen], shares[chosen]
    if not len(work):
        whole = (max(p.end for p in processes) - min(p.start for p in processes)) / 1e9
        raise RecordingError(
            f"there is no GPU work with a span in the part {window}"
            + f", in a run of {units.period(whole)}" * (whole > 0)
        )
    operations = spans.operations[is_left & (find(work["id"], spans.operations["parent"]) >= 0)]
    part = replace(spans, application=application[kept], work=work, operations=operations)
    note(
        f"{window}, totals come from the spans: they lack unsampled work, and count time twice "
        "as busy where spans ran at once"
    )
    cut = work[~np.isnan(shares)]
    if cut["operations"].sum() > np.count_nonzero(find(cut["id"], operations["parent"]) >= 0):
        note(
            "at the edges of that part, the totals are an estimate: some operations there have "
            "no span, and so no time, of their own"
        )
    in_window = []
    for at, process in enumerate(processes):
        own = places_of(work, at)
        work_cut = Cut(shares[own], int(edges[0][at]), int(edges[1][at]))
        totals = totals_from_spans(
            process, work[own], work_cut, spans.texts, int(starts[at]), int(ends[at])
        )
        in_window.append(replace(totals, is_sample=_is_sample(process, of_process(spans.work, at))))
    return in_window, part


def _on_the_device(spans: Spans, is_launched: Rows, times: Rows) -> Rows:
    """When each process's GPU had done the work of the spans that began before its time."""
    work = spans.work[is_launched]
    before = spans.application["start"][spans.launchers[is_launched]] < times[work["process"]]
    done = times.copy()
    np.maximum.at(done, work["process"][before], work["end"][before])
    return done


def _is_sample(process: Process, work: Rows) -> bool:
    """Whether its spans lack much of its work, not counting those that were removed."""
    readings = process.history[Metric.BUSY_TIME]
    since = process.spans_from
    # For each device, its first reading after the removed spans.
    removed = {
        point.labels[Attribute.DEVICE_ID]: point.amount.total
        for point in reversed(readings)
        if since is not None and point.time >= since
    }
    busy = process.amount(Metric.BUSY_TIME).total - sum(removed.values())
    return bool(np.nansum(work["busy"]) < COVERED * busy)


def _holds_others(spans: Spans) -> Rows:
    """Spans such as a job's or an epoch's: they have steps inside, or hardly repeat."""
    application = spans.application
    _, name_of, calls = np.unique(spans.name_keys(), return_inverse=True, return_counts=True)
    above_steps = with_ancestors(np.flatnonzero(application["number"] >= 0), spans.parents)
    return np.asarray(above_steps | (calls[name_of] < FEWEST_REPEATS))


def _outermost_inside(parents: Rows, around: Rows) -> Rows:
    """For each span, the place of its highest ancestor that is not `around`, or its own."""
    above = np.where(np.append(around, True)[parents], np.arange(len(parents)), parents)
    for _ in range(DEEPEST.bit_length()):
        above = above[above]
    return above


def _times(processes: list[Process], spans: Spans, window: Window) -> tuple[Rows, Rows]:
    """The window's start and end in each process. A step is at another time in each rank."""
    starts, ends = np.full(len(processes), _LATEST), np.zeros(len(processes), np.int64)
    for rows in spans.application, spans.work:
        np.minimum.at(starts, rows["process"], rows["start"])
        np.maximum.at(ends, rows["process"], rows["end"] + 1)
    starts = np.minimum(starts, [process.start for process in processes])
    ends = np.maximum(ends, [process.end for process in processes])
    origin = int(starts.min())
    steps = spans.application[spans.application["number"] >= 0]

    def time_of(bound: Bound) -> int:
        return max(0, min(bound.value + origin * (bound.kind == "elapsed"), _LATEST))

    if by_step := [bound for bound in (window.start, window.end) if bound and bound.kind == "step"]:
        low, high = (b.value if b in by_step and b else None for b in (window.start, window.end))
        chosen = _steps_between(steps, low, high, window)
        first, last = np.full(len(processes), _LATEST), np.zeros(len(processes), np.int64)
        np.minimum.at(first, chosen["process"], chosen["start"])
        np.maximum.at(last, chosen["process"], chosen["end"])
        # A process with no steps, such as a monitor, takes the others' time.
        stepless = ~np.isin(np.arange(len(processes)), steps["process"])
        first[stepless], last[stepless] = first.min(), last.max()
        starts, ends = starts if low is None else first, ends if high is None else last
    if window.start and window.start not in by_step:
        starts = np.maximum(starts, time_of(window.start))
    if window.end and window.end not in by_step:
        ends = np.minimum(ends, time_of(window.end))
    return starts, np.maximum(starts, ends)


def _steps_between(steps: Rows, low: int | None, high: int | None, window: Window) -> Rows:
    numbers = steps["number"]
    if not len(numbers):
        raise RecordingError(f"no span has a {Attribute.STEP_NUMBER}; give a time, such as 30s")
    chosen = steps[(numbers >= (low or 0)) & (numbers <= (_LATEST if high is None else high))]
    if not len(chosen):
        raise RecordingError(
            f"the part {window} is empty: the recording has steps {numbers.min():,} to "
            f"{numbers.max():,}"
        )
    return chosen
