"""A window's totals. Metrics are written seconds apart, so these are summed from its spans."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from otel_gpu import _native
from otel_gpu.recording.points import LARGEST, Amount, Labels, Point
from otel_gpu.recording.spans import Rows, groups, layout_as_read
from otel_gpu.recording.totals import Process
from otel_gpu.schema import Attribute, CollectiveLibrary, Metric, OperationType, SpanName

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
_ON_DEVICE = (
    OperationType.KERNEL,
    OperationType.MEMCPY,
    OperationType.MEMSET,
    OperationType.MAP,
    OperationType.GRAPH,
)
_OF_THE_WHOLE_RUN = Metric.DROPPED, Metric.FEATURE_STATUS
_DEVICE_TIMED = CollectiveLibrary.NCCL, CollectiveLibrary.RCCL
_ROUNDING = 1e-6


def totals_from_spans(
    process: Process, work: Rows, texts: list[str], start: int, end: int
) -> Process:
    """The process as if it had run from `start` to `end`, and launched only `work`."""
    sums = _Sums()
    if not process.is_monitor:
        sums.add(Metric.CAPTURE_TIME, {}, Amount((end - start) / 1e9))
    for device, kind, operations, size in _operations(process, work):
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
    return replace(process, last=last, history=history, peaks={}, metrics={})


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
        on_device = type_ in _ON_DEVICE or kind["library"] in _DEVICE_TIMED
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
        if (time := whole.total - named.total) > _ROUNDING * whole.total:
            kind = Labels(type=OperationType.KERNEL, name=SpanName.MIXED_ROLL_UP)
            self.add_operations(device, kind, Amount(time, max(whole.count - named.count, 0)), 0)


def _operations(process: Process, work: Rows) -> Iterator[tuple[int, Labels, Amount, float]]:
    """Those under `work`, in groups: the device, what they are, their time and their bytes."""
    reader = _native.SpanReader(list(_NUMBERS.values()), list(_TEXTS.values()))
    layout, keys = layout_as_read(_NUMBERS, _TEXTS), ["name", *_TEXTS]
    ids, first, last = (
        np.sort(work["id"]),
        work["start"].min(initial=2**62),
        work["end"].max(initial=0),
    )
    devices = work["device"][np.argsort(work["id"])]
    texts: list[str] = []
    for _, message in process.files.messages("traces"):
        rows = np.frombuffer(reader.rows(message.body), layout)
        rows = rows[(rows["type"] != 0) & (rows["end"] >= first) & (rows["start"] <= last)]
        if not len(rows):
            continue
        texts += reader.texts(len(texts))
        places = np.searchsorted(ids, rows["parent"]).clip(max=len(ids) - 1)
        inside = (ids[places] == rows["parent"]) & (rows["end"] >= rows["start"])
        rows, places = rows[inside], places[inside]
        rolled_up = ~np.isnan(rows["time"])
        in_roll_up = np.nan_to_num(rows["time"]) + np.nan_to_num(rows["waits"])
        seconds = np.where(rolled_up, in_roll_up, (rows["end"] - rows["start"]) / 1e9)
        counts = np.where(rolled_up, np.nan_to_num(rows["count"]), 1)
        sizes = np.nan_to_num(rows["size"]) + np.nan_to_num(rows["collective_size"])
        cells = np.column_stack([devices[places], *(rows[key] for key in keys)])
        kinds, kind_of = np.unique(cells, axis=0, return_inverse=True)
        sums = (np.bincount(kind_of.ravel(), each).tolist() for each in (seconds, counts, sizes))
        for (device, *names), time, count, size in zip(kinds.tolist(), *sums, strict=True):
            kind = Labels(zip(keys, (texts[name] for name in names), strict=True))
            if all(0 <= figure < LARGEST for figure in (time, count, size)):
                yield device, kind, Amount(time, round(count)), round(size)
