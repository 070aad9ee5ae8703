"""A device's time without its one-off pauses, such as start-up, compiling and checkpoints."""

from typing import NamedTuple

from otel_gpu.recording.loader import Device
from otel_gpu.recording.points import Amount, combine
from otel_gpu.schema import Metric

LONG_GAP = 1e-3
_RECURRENCES = 10
_ALIKE = 1.5  # Gaps within this factor of each other are of one length.


class Loop(NamedTuple):
    device: Device
    busy: float
    short_gaps: Amount
    long_gaps: Amount  # Those of a length that keeps recurring.

    @classmethod
    def of(cls, device: Device) -> "Loop":
        gaps = device.process.amount(Metric.IDLE_DURATION, device.id)
        long = gaps.between(LONG_GAP)
        recurring = (
            long.between(length, length * (1 + 1e-9))
            for length in long.buckets
            if long.between(length / _ALIKE, length * _ALIKE).count >= _RECURRENCES
        )
        busy = device.process.amount(Metric.BUSY_TIME, device.id).total
        return cls(device, busy, gaps.between(0, LONG_GAP), combine(recurring))

    @property
    def seconds(self) -> float:
        return self.busy + self.short_gaps.total + self.long_gaps.total

    def share(self, seconds: float) -> float:
        return seconds / max(self.seconds, seconds, 1e-9)
