"""A window's totals. Metrics are written seconds apart, so these are summed from its spans."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from otel_gpu import _native
from otel_gpu.recording.device_time import DEVICE_TIMED, ON_DEVICE, ROUNDING
from otel_gpu.recording.points import LARGEST, Amount, Labels, Point
from otel_gpu.recording.spans import Rows, groups, layout_as_read
from otel_gpu.recording.totals import Process
from otel_gpu.schema import Attribute, Metric, OperationType, SpanName

_NUMBERS = {
    "count": Attribute.OPERATION_COUNT,
    "time": Attribute.OPERATION_TIME,
    "waits": Attribute.SYNC_TIME,
    "size": Attribute.TRANSFER_SIZE,
    "collective_size": Attribute.COLLECTIVE_SIZE,
}
_TEXTS = {
    "type": Attribute.OPERATION_TYPE,
    "category": Attribute.KERNEL_CATEGORY,
    "direction": Attribute.TRANSFER_DIRECTION,
    "library": Attribute.COLLECTIVE_LIBRARY,
}
_OF_THE_WHOLE_RUN = Metric.DROPPED, Metric.FEATURE_STATUS


class Cut(NamedTuple):
    """How the work of no step or request was cut."""

    shares: Rows  # For each gpu.work, how much of its roll-ups counts. NaN if it is whole.
    start: int
    end: int


def totals_from_spans(
    process: Process, work: Rows, cut: Cut, texts: list[str], start: int, end: int
) -> Process:
    """The process as if it had run from `start` to `end`, and launched only `work`."""
    sums = _Sums()
    if not process.is_monitor:
        sums.add(Metric.CAPTURE_TIME, {}, Amount((end - start) / 1e9))
    for device, kind, operations, size in _operations(process, work, cut):
        sums.add_operations(texts[device], kind, operations, size)
    for device, places in groups(work["device"]):
        if count := round(np.nansum(work["operations"][places])):
            busy, time = (float(np.nansum(work[key][places])) for key in ("busy", "time"))
            sums.add(Metric.BUSY_TIME, {Attribute.DEVICE_ID: texts[device]}, Amount(busy))
            sums.add_unnamed_rest(texts[device], Amount(time, count))

    last = {name: points for name, points in process.last.items() if name in _OF_THE_WHOLE_RUN}
    for (metric, labels), amount in sums.amounts.items():
        last.setdefault(metric, []).append(Point(Labels(labels), amount, start, end))
    history: dict[str, list[Point]] = defaultdict(list)
    for metric, points in process.history.items():
        history[metric] = [point for point in points if start <= point.time <= end]
    times = sorted({end, *(point.time for point in history[Metric.BUSY_TIME])})
    history[Metric.BUSY_TIME] = [
        total._replace(amount=Amount(busy), time=time)
        for total in last.get(Metric.BUSY_TIME, ())
        for time, busy in _busy_until(work, texts.index(total.labels[Attribute.DEVICE_ID]), times)
    ]
    return replace(process, last=last, history=history, peaks={}, metrics={})


def _busy_until(work: Rows, device: int, times: list[int]) -> Iterator[tuple[int, float]]:
    """The recorded readings count from the start of the run. These count from the window's."""
    work = work[work["device"] == device]
    reading_of = np.searchsorted(times[:-1], work["end"])
    busy = np.bincount(reading_of, np.nan_to_num(work["busy"]), len(times))
    return zip(times, busy.cumsum().tolist(), strict=True)


class _Sums:
    def __init__(self) -> None:
        self.amounts: dict[tuple[str, tuple[tuple[str, str], ...]], Amount] = defaultdict(Amount)
        self._named: dict[str, Amount] = defaultdict(Amount)  # As a gpu.work counts them.

    def add(self, metric: str, labels: dict[str, str], amount: Amount) -> None:
        self.amounts[metric, tuple(labels.items())].add(amount)

    def add_operations(self, device: str, kind: Labels, operations: Amount, size: float) -> None:
        def add(metric: str, amount: Amount, labels: dict[str, str]) -> None:
            self.add(metric, {Attribute.DEVICE_ID: device, **labels}, amount)

        type_, time = kind["type"], Amount(operations.total)
        on_device = type_ in ON_DEVICE or kind["library"] in DEVICE_TIMED
        self._named[device].add(Amount(operations.total * on_device, operations.count))
        if not on_device and type_ != OperationType.SYNC:
            return  # A roll-up does not tell how long these took.
        add(Metric.OPERATION_DURATION, operations, {Attribute.OPERATION_TYPE: type_})
        if type_ == OperationType.KERNEL:
            name = {Attribute.KERNEL_NAME: kind["name"]}
            add(Metric.KERNEL_DURATION, operations, name)
            add(Metric.KERNEL_TIME, time, {**name, Attribute.KERNEL_CATEGORY: kind["category"]})
        elif type_ == OperationType.MEMCPY:
            direction = {Attribute.TRANSFER_DIRECTION: kind["direction"]}
            add(Metric.TRANSFER_TIME, time, direction)
            add(Metric.TRANSFER_SIZE, Amount(size, operations.count), direction)
        elif type_ == OperationType.COLLECTIVE:
            collective = {
                Attribute.COLLECTIVE_OPERATION: kind["name"],
                Attribute.COLLECTIVE_LIBRARY: kind["library"],
            }
            add(Metric.COLLECTIVE_DURATION, operations, collective)
            add(Metric.COLLECTIVE_SIZE, Amount(size), collective)

    def add_unnamed_rest(self, device: str, whole: Amount) -> None:
        """What the span budget left with no name. Nearly all operations are kernels."""
        named = self._named[device]
        if (time := whole.total - named.total) > ROUNDING * whole.total:
            kind = Labels(type=OperationType.KERNEL, name=SpanName.MIXED_ROLL_UP)
            self.add_operations(device, kind, Amount(time, max(whole.count - named.count, 0)), 0)


def _operations(
    process: Process, work: Rows, cut: Cut
) -> Iterator[tuple[int, Labels, Amount, float]]:
    """Those under `work`, in groups: the device, what they are, their time and their bytes."""
    reader = _native.SpanReader(list(_NUMBERS.values()), list(_TEXTS.values()))
    layout, keys = layout_as_read(_NUMBERS, _TEXTS), ["name", *_TEXTS]
    order = np.argsort(work["id"])
    ids, devices, shares = work["id"][order], work["device"][order], cut.shares[order]
    texts: list[str] = []
    for _, message in process.files.messages("traces") if len(work) else ():
        rows = np.frombuffer(reader.rows(message.body), layout)
        rows = rows[rows["type"] != 0]
        texts += reader.texts(len(texts))
        places = np.searchsorted(ids, rows["parent"]).clip(max=len(ids) - 1)
        inside = (ids[places] == rows["parent"]) & (rows["end"] >= rows["start"])
        rolled_up, is_whole = ~np.isnan(rows["time"]), np.isnan(shares[places])
        inside &= is_whole | rolled_up | ((cut.start <= rows["start"]) & (rows["start"] < cut.end))
        rows, places, rolled_up = rows[inside], places[inside], rolled_up[inside]
        if not len(rows):
            continue
        weights = np.where(rolled_up, np.nan_to_num(shares[places], nan=1), 1)
        in_roll_up = np.nan_to_num(rows["time"]) + np.nan_to_num(rows["waits"])
        seconds = np.where(rolled_up, in_roll_up, (rows["end"] - rows["start"]) / 1e9)
        counts = np.where(rolled_up, np.nan_to_num(rows["count"]), 1)
        sizes = np.nan_to_num(rows["size"]) + np.nan_to_num(rows["collective_size"])
        cells = np.column_stack([devices[places], *(rows[key] for key in keys)])
        kinds, kind_of = np.unique(cells, axis=0, return_inverse=True)
        figures = seconds * weights, counts * weights, sizes * weights
        sums = (np.bincount(kind_of.ravel(), each).tolist() for each in figures)
        for (device, *names), time, count, size in zip(kinds.tolist(), *sums, strict=True):
            kind = Labels(zip(keys, (texts[name] for name in names), strict=True))
            if all(0 <= figure < LARGEST for figure in (time, count, size)):
                yield device, kind, Amount(time, round(count)), round(size)
