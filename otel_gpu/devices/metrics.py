"""Every telemetry metric. Tests compare this with docs/devices.md and the semantic conventions."""

from enum import Enum
from typing import Literal, NamedTuple

from otel_gpu.schema import TelemetryAttribute, TelemetryMetric


class Declaration(NamedTuple):
    name: str
    kind: Literal["gauge", "counter", "updowncounter"]
    unit: str
    description: str
    split_by: tuple[str, ...] = ()


_LINK = (TelemetryAttribute.LINK, TelemetryAttribute.IO_DIRECTION)


class Metric(Enum):
    UTILIZATION = Declaration(
        TelemetryMetric.UTILIZATION,
        "gauge",
        "1",
        "Fraction of time spent in a task",
        (TelemetryAttribute.TASK,),
    )
    MEMORY_USAGE = Declaration(
        TelemetryMetric.MEMORY_USAGE, "updowncounter", "By", "GPU memory used"
    )
    MEMORY_LIMIT = Declaration(
        TelemetryMetric.MEMORY_LIMIT, "updowncounter", "By", "Size of GPU memory"
    )
    MEMORY_UTILIZATION = Declaration(
        TelemetryMetric.MEMORY_UTILIZATION, "gauge", "1", "Fraction of GPU memory used"
    )
    PROCESS_MEMORY = Declaration(
        TelemetryMetric.PROCESS_MEMORY, "updowncounter", "By", "GPU memory used by this process"
    )
    POWER = Declaration(TelemetryMetric.POWER, "gauge", "W", "Power draw")
    POWER_LIMIT = Declaration(TelemetryMetric.POWER_LIMIT, "gauge", "W", "The power cap in force")
    ENERGY = Declaration(TelemetryMetric.ENERGY, "counter", "J", "Energy used")
    TEMPERATURE = Declaration(
        TelemetryMetric.TEMPERATURE,
        "gauge",
        "Cel",
        "Temperature",
        (TelemetryAttribute.SENSOR_LOCATION,),
    )
    CLOCK = Declaration(
        TelemetryMetric.CLOCK, "gauge", "Hz", "Current clock", (TelemetryAttribute.CLOCK_DOMAIN,)
    )
    THROTTLED = Declaration(
        TelemetryMetric.THROTTLED,
        "updowncounter",
        "1",
        "1 while the clock is held down for a reason, else 0",
        (TelemetryAttribute.THROTTLE_REASON,),
    )
    STATUS = Declaration(
        TelemetryMetric.STATUS,
        "updowncounter",
        "1",
        "1 for the device's state, else 0",
        (TelemetryAttribute.STATE,),
    )
    ERRORS = Declaration(
        TelemetryMetric.ERRORS,
        "counter",
        "{error}",
        "ECC and RAS errors",
        (TelemetryAttribute.ERROR_TYPE,),
    )
    IO = Declaration(TelemetryMetric.IO, "counter", "By", "Traffic over a link", _LINK)
    IO_RATE = Declaration(
        TelemetryMetric.IO_RATE, "gauge", "By/s", "Sampled traffic over a link", _LINK
    )
