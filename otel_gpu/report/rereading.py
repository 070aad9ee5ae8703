"""Reads a recording's spans a second time, for the attributes that its arrays leave out."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_gpu.recording import progress
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.parts import unless_removed
from otel_gpu.recording.reader import damaged, messages

Result = TypeVar("Result")
# Given a process, a request of its spans, and the places of its file's spans from that request on.
# It returns how many spans the request had, beside its result.
Convert = Callable[[int, bytes, slice], tuple[Result, int]]


def reread(recording: Recording, convert: Convert[Result], output: str) -> Iterator[Result]:
    """The spans that were read, though a live job may have written more by now."""
    parts = recording.spans.parts
    with progress.reading(f"Writing {output}", sum(read.part.size for read in parts)) as advance:
        for process, part, places in parts:
            first, remaining = places.start, messages(part.path)
            with unless_removed():
                while first < places.stop and (message := next(remaining, None)):
                    try:
                        result, used = convert(process, message.body, slice(first, places.stop))
                    except (ValueError, DecodeError) as error:
                        raise damaged(part.path, message.start, error) from None
                    yield result
                    first += used
                    advance(message.end - message.start)
            if first < places.stop:
                recording.notes.append(
                    f"{output} lacks the spans of {part.path.name}, which was removed meanwhile"
                )


class WholeSpan(NamedTuple):
    process: int
    at: int  # Its place among all that were read.
    scope: str
    span: Span


def whole_spans(recording: Recording, output: str) -> Iterator[WholeSpan]:
    """All that were read, also those outside a window."""

    def decode(process: int, request: bytes, left: slice) -> tuple[list[WholeSpan], int]:
        found = (
            (of_scope.scope.name, span)
            for of_resource in ExportTraceServiceRequest.FromString(request).resource_spans
            for of_scope in of_resource.scope_spans
            for span in of_scope.spans
        )
        places = range(left.start, left.stop)
        spans = [WholeSpan(process, at, *each) for at, each in zip(places, found, strict=False)]
        return spans, len(spans)

    return chain.from_iterable(reread(recording, decode, output))
