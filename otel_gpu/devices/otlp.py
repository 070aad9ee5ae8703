"""Writes devices' points as OTLP metrics."""

from collections.abc import Iterable, Iterator, Sequence

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2

from otel_gpu.devices.metrics import Metric
from otel_gpu.devices.readings import Device
from otel_gpu.devices.sampler import Point
from otel_gpu.schema import Attribute, TelemetryAttribute


def encode(
    samples: Iterable[tuple[Device, Sequence[Point]]], rank: int | None
) -> Iterator[metrics_pb2.Metric]:
    points: dict[Metric, list[metrics_pb2.NumberDataPoint]] = {}
    for device, sample in samples:
        identity = _pairs(
            {
                Attribute.DEVICE_ID: device.id,
                Attribute.DEVICE_NAME: device.name,
                TelemetryAttribute.VENDOR: device.vendor,
                TelemetryAttribute.TYPE: "gpu",
                TelemetryAttribute.PARENT: device.parent.id if device.parent else None,
                Attribute.RANK: rank,
            }
        )
        for point in sample:
            points.setdefault(point.reading.metric, []).append(_point(point, identity))
    return (_metric(metric, points[metric]) for metric in Metric if metric in points)


def _metric(metric: Metric, points: list[metrics_pb2.NumberDataPoint]) -> metrics_pb2.Metric:
    name, kind, unit, description, _ = metric.value
    message = metrics_pb2.Metric(name=name, unit=unit, description=description)
    if kind == "gauge":
        message.gauge.data_points.extend(points)
    else:
        message.sum.data_points.extend(points)
        message.sum.is_monotonic = kind == "counter"
        message.sum.aggregation_temporality = metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
    return message


def _point(point: Point, identity: list[KeyValue]) -> metrics_pb2.NumberDataPoint:
    metric, value, labels = point.reading
    message = metrics_pb2.NumberDataPoint(
        attributes=identity + _pairs(dict(zip(metric.value.split_by, labels, strict=True))),
        start_time_unix_nano=point.start,
        time_unix_nano=point.time,
    )
    message.as_double = value  # One type whatever the vendor gives, and exact up to 9 PB.
    return message


def _pairs(attributes: dict[str, str | int | None]) -> list[KeyValue]:
    return [
        KeyValue(
            key=key,
            value=AnyValue(string_value=value)
            if isinstance(value, str)
            else AnyValue(int_value=value),
        )
        for key, value in attributes.items()
        if value is not None
    ]
