"""Adds spans with exact times to a recording, as no real clock would give them."""

from itertools import count

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from report.recordings import append

from otel_gpu.recording.loader import load

FULL_NAME = f"void at::native::gemm<{'Functor<float>, ' * 30}4>(int)"
_ids = count(1)


def _value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": list(map(_value, value))})
    kind = {bool: "bool", int: "int", float: "double", str: "string"}[type(value)]
    return AnyValue(**{f"{kind}_value": value})


class Script:
    """For one process of a recording. Times are milliseconds after its first operation."""

    def __init__(self, folder, process=0):
        recording = load(folder)
        self.origin = int(recording.spans.operations["end"].min())
        self._path = recording.processes[process].files.path("traces")
        self._device = recording.processes[process].devices[0]
        self._request = ExportTraceServiceRequest()
        of_scope = self._request.resource_spans.add().scope_spans.add(scope={"name": "otel_gpu"})
        self._spans = of_scope.spans

    def span(self, name, start, end, parent=b"", attributes=None, **fields):
        span = self._spans.add(name=name, span_id=next(_ids).to_bytes(8), **fields)
        span.parent_span_id = parent
        span.start_time_unix_nano = self.origin + round(start * 1e6)
        span.end_time_unix_nano = self.origin + round(end * 1e6)
        for key, value in (attributes or {}).items():
            span.attributes.add(key=key, value=_value(value))
        return span.span_id

    def work(self, start, end, parent, busy, operations=1, attributes=None):
        totals = {
            "hw.id": self._device,
            "gpu.index": 0,
            "gpu.operation.count": operations,
            "gpu.operation.time": busy / 1e3,
            "gpu.busy.time": busy / 1e3,
        }
        return self.span("gpu.work", start, end, parent, totals | (attributes or {}))

    def steps(self, numbers, waits, at=0):
        """Each waits for data for 2 ms or as long as `waits` says, and then computes for 8."""
        for number in numbers:
            wait = waits.get(number, 2)
            ready, end = at + wait, at + wait + 8
            step = self.span("train.step", at, end, attributes={"gpu.step.number": number})
            self.span("data", at, ready, step)
            work = self.work(ready, end, self.span("forward", ready, end, step), busy=8)
            of_kernel = {
                "hw.id": self._device,
                "gpu.operation.type": "kernel",
                "gpu.stream.id": 7,
                "gpu.kernel.name": FULL_NAME,
                "gpu.kernel.grid": [64, 2, 1],
                "gpu.queue.time": number * 1e-6,
            }
            self.span("gemm", ready, end, work, of_kernel)
            parts = {"compute": 8e-3, "communication": 0.0, "copy": 0.0, "idle": wait / 1e3}
            split = {f"gpu.step.{part}_time": time for part, time in parts.items()}
            self.work(at, end, step, busy=0, operations=0, attributes=split)
            at = end

    def write(self):
        append(self._path, self._request)
