"""Writes recordings directly, for what takes minutes, a framework or a real hang to record."""

from itertools import count

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from report.recordings import append

ORIGIN = 1_700_000_000 * 10**9
DEVICE = "GPU-0"
_ids = count(1)


def _nanoseconds(seconds):
    return ORIGIN + round(seconds * 1e9)


def _set(attributes, values):
    for key, value in values.items():
        field = {str: "string_value", int: "int_value", float: "double_value"}[type(value)]
        setattr(attributes.add(key=key).value, field, value)


class Timeline:
    """One process. Times are seconds, and `now` is the end of the last step."""

    def __init__(self, folder, rank=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.now = self.busy = 0.0
        self._stem = folder / f"host-{rank or 0}-1"
        self._resource = {"host.name": "host", "process.pid": 100 + (rank or 0)}
        self._resource |= {} if rank is None else {"gpu.rank": rank}
        self._request = ExportTraceServiceRequest()
        self._scope = self._request.resource_spans.add().scope_spans.add(scope={"name": "otel_gpu"})

    def span(self, name, start, seconds, parent=b"", attributes=None):
        span = self._scope.spans.add(
            name=name,
            span_id=next(_ids).to_bytes(8),
            parent_span_id=parent,
            start_time_unix_nano=_nanoseconds(start),
            end_time_unix_nano=_nanoseconds(start + seconds),
        )
        _set(span.attributes, attributes or {})
        return span.span_id

    def work(self, parent, start, seconds, busy, operations=100, **more):
        totals = {"gpu.busy.time": busy, "gpu.operation.count": operations, "hw.id": DEVICE}
        self.span("gpu.work", start, seconds, parent, totals | more)
        self.busy += busy

    def step(self, number, data=0.001, compute=0.02, wait=0.0, after=0.0, copied=0, launches=100):
        """The GPU idles in `data` and `after` the phases. With few `launches`, it stops there."""
        start, seconds = self.now, data + compute + wait + after
        if launches >= 100:
            step = self.span("train.step", start, seconds, attributes={"gpu.step.number": number})
        else:  # As the tracer names a batch that no backward pass follows.
            step = self.span("evaluation", start, seconds)
        self.span("data", start, data, step)
        forward = self.span("forward", start + data, compute + wait, step)
        self.work(forward, start + data, compute + wait, compute + wait, launches)
        if launches >= 100:
            self.span("optimizer", start + data + compute + wait, 0, step)
        parts = {"compute": compute, "communication": wait, "copy": 0.0, "idle": data + after}
        split = {f"gpu.step.{part}_time": float(time) for part, time in parts.items()}
        self.work(step, start, seconds, 0.0, 0, **split, **{"gpu.transfer.size": copied})
        self.now += seconds

    def reading(self, at=None, **values):
        """Writes the totals. `values` are further metrics, with underscores for their dots."""
        at = self.now if at is None else at
        request = ExportMetricsServiceRequest()
        of_resource = request.resource_metrics.add()
        _set(of_resource.resource.attributes, self._resource)
        metrics = of_resource.scope_metrics.add(scope={"name": "otel_gpu"}).metrics
        values = {name.replace("_", "."): value for name, value in values.items()}
        for name, value in {
            "otel_gpu.capture.time": at,
            "gpu.busy.time": self.busy,
            **values,
        }.items():
            point = metrics.add(name=name).gauge.data_points.add(
                as_double=value, start_time_unix_nano=ORIGIN, time_unix_nano=_nanoseconds(at)
            )
            _set(point.attributes, {"hw.id": DEVICE})
        append(self._stem.with_suffix(".metrics.otlp"), request)

    def finish(self, at=None, **values):
        self.reading(at, **values)
        append(self._stem.with_suffix(".traces.otlp"), self._request)


def train(folder, each=lambda _: {}, steps=60, rank=None):
    """`each` gives a step's arguments from its number. The first step is start-up."""
    timeline = Timeline(folder, rank)
    for number in range(steps):
        timeline.step(number, **{**each(number), **({"after": 3} if number == 0 else {})})
    return timeline
