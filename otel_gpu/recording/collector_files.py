"""Turns what the OpenTelemetry Collector's file exporter wrote into a recording.

Its files mix processes, and may mix signals. They hold one request on each line in JSON, or each
behind its length in protobuf.
"""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_DELTA,
    ResourceMetrics,
)

from otel_gpu.recording import archives, reader
from otel_gpu.recording.reader import Note
from otel_gpu.schema import SCOPE_NAME, Metric, ResourceAttribute
from otel_gpu.sdk.objects import attributes

Request = ExportTraceServiceRequest | ExportMetricsServiceRequest

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"resource(Spans|Metrics|Logs)"')
_PROTOBUF = re.compile(rb"[\x00-\x07]...\x0a", re.DOTALL)
_IDS = "traceId", "spanId", "parentSpanId"
_IDENTITY = (
    ResourceAttribute.HOST_NAME,
    ResourceAttribute.PROCESS_ID,
    ResourceAttribute.SERVICE_NAME,
    ResourceAttribute.SERVICE_INSTANCE_ID,
)


def is_collector_file(path: Path) -> bool:
    head = b""
    with archives.up_to_damage(path, lambda _: None), archives.open_plain(path) as file:
        head = file.read(256)
    return bool(_JSON.match(head) or _PROTOBUF.match(head))


def split(paths: list[Path], into: Path, note: Note, damage: Note) -> None:
    """Writes the files of each process that used a GPU. `paths` are plain, the oldest first."""
    stems: dict[tuple[str, ...], str] = {}
    traced: set[str] = set()
    for path in paths:
        for signal, of_resource, alone in _resources(_requests(path, note, damage)):
            resource = attributes(of_resource.resource.attributes)
            identity = tuple(str(resource.get(key)) for key in _IDENTITY)
            stem = stems.setdefault(identity, f"process-{len(stems)}")
            scopes = of_resource.scope_spans if signal == "traces" else of_resource.scope_metrics
            if any(each.scope.name == SCOPE_NAME for each in scopes):
                traced.add(stem)
            if signal == "metrics" and _has_deltas(of_resource):
                note(f"{path} has its totals as deltas, which are not read; export them cumulative")
                continue
            body = alone.SerializeToString()
            with (into / f"{stem}.{signal}.otlp").open("ab") as file:
                file.write(len(body).to_bytes(4, "big") + body)
    for file_of_process in into.iterdir():
        if file_of_process.name.partition(".")[0] not in traced:
            file_of_process.unlink()


def _resources(requests: Iterator[Request]) -> Iterator[tuple[str, Any, Request]]:
    """Each resource's signal and data, and a request of that alone."""
    for request in requests:
        if isinstance(request, ExportTraceServiceRequest):
            for spans in request.resource_spans:
                yield "traces", spans, ExportTraceServiceRequest(resource_spans=[spans])
        else:
            for metrics in request.resource_metrics:
                yield "metrics", metrics, ExportMetricsServiceRequest(resource_metrics=[metrics])


def _requests(path: Path, note: Note, damage: Note) -> Iterator[Request]:
    with path.open("rb") as file:
        if _JSON.match(file.peek()):
            for number, line in enumerate(file, 1):
                try:
                    yield from _from_json(line)
                except (ValueError, TypeError, RecursionError, json_format.ParseError) as error:
                    if line.endswith(b"\n"):
                        damage(f"line {number:,} of {path} is left out: {str(error)[:200]}")
                    else:
                        note(f"{path.name} is cut off; it was read up to line {number:,}")
            return
    try:
        for message in reader.messages(path, note=note):
            yield from _from_protobuf(message.body)
    except reader.DamageError as error:
        damage(str(error))


def _from_json(line: bytes) -> Iterator[Request]:
    data = json.loads(line, object_hook=_with_ids_in_base64) if line.strip() else {}
    for key, kind in (
        ("resourceSpans", ExportTraceServiceRequest),
        ("resourceMetrics", ExportMetricsServiceRequest),
    ):
        if key in data:
            yield json_format.ParseDict(data, kind(), ignore_unknown_fields=True)


def _with_ids_in_base64(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP's JSON has them in hexadecimal, unlike protobuf's own."""
    for key in _IDS:
        if key in fields:
            fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


def _from_protobuf(body: bytes) -> Iterator[Request]:
    """Nothing says which signal it is. A metric can parse as a span, but has no start time then."""
    with suppress(DecodeError):
        traces = ExportTraceServiceRequest.FromString(body)
        scopes = (scope for each in traces.resource_spans for scope in each.scope_spans)
        if any(span.trace_id and span.start_time_unix_nano for s in scopes for span in s.spans):
            yield traces
            return
    with suppress(DecodeError):  # Then it holds logs.
        yield ExportMetricsServiceRequest.FromString(body)


def _has_deltas(of_resource: ResourceMetrics) -> bool:
    return any(
        metric.name == Metric.CAPTURE_TIME
        and metric.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
        for scope in of_resource.scope_metrics
        for metric in scope.metrics
    )
