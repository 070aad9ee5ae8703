"""Both ends of OTLP for tests of the pipelines: a sender, and a stand-in for Tempo."""

import collections
import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.rpc import status_pb2
from google.rpc.error_details_pb2 import RetryInfo
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from stack.servers import load, session

# Of every span, so that a trace's length does not depend on when it is sent.
START = time.time_ns()


def span(trace_id, name="request", seconds=0.01, failed=False, kernel=None):
    return Span(
        trace_id=trace_id,
        span_id=os.urandom(8),
        name=name,
        start_time_unix_nano=START,
        end_time_unix_nano=START + int(seconds * 1e9),
        status={"code": Status.STATUS_CODE_ERROR if failed else Status.STATUS_CODE_UNSET},
        attributes=[{"key": "gpu.kernel.name", "value": {"string_value": kernel}}]
        if kernel
        else [],
    )


def send(server, spans):
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}])
    session.post(
        f"http://{server.http}/v1/traces",
        data=request.SerializeToString(),
        headers={"Content-Type": "application/x-protobuf"},
        timeout=30,
    ).raise_for_status()


def spans_of(request):
    for resource in request.resource_spans:
        for scope in resource.scope_spans:
            yield from scope.spans


class FakeTempo(service.TraceServiceServicer, contextlib.AbstractContextManager):
    """An OTLP/gRPC receiver with gRPC's 4 MiB limit and the limits in tempo/tempo.yaml.

    Like Tempo, it acknowledges what it discards or truncates. While `error` is set to a gRPC
    status, it answers with that. Its rate limit's status says when to retry, if the file does.
    """

    def __init__(self):
        config = load("tempo/tempo.yaml")
        self._max_attribute = config["distributor"]["max_attribute_bytes"]
        self._max_trace = config["overrides"]["defaults"]["global"]["max_bytes_per_trace"]
        self._retry_after = config["distributor"].get("retry_after_on_resource_exhausted")
        self._trace_sizes = collections.Counter()
        self.requests, self.spans, self.discarded, self.truncated = [], [], [], []
        self.error, self.refusals = None, 0
        self._server = grpc.server(ThreadPoolExecutor(1))
        service.add_TraceServiceServicer_to_server(self, self._server)
        self.grpc = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def Export(self, request, context):
        if error := self.error:
            self.refusals += 1
            if error is grpc.StatusCode.RESOURCE_EXHAUSTED and self._retry_after:
                context.set_trailing_metadata(
                    [("grpc-status-details-bin", self._retry_hint(error))]
                )
            context.abort(error, "refused by the test")
        self.requests.append(request)
        for resource in request.resource_spans:
            self._check_attributes(resource.resource)
        for each in spans_of(request):
            self._check_attributes(each)
            self._trace_sizes[each.trace_id] += each.ByteSize()
            fits = self._trace_sizes[each.trace_id] <= self._max_trace
            (self.spans if fits else self.discarded).append(each)
        return ExportTraceServiceResponse()

    def _retry_hint(self, error):
        hint, status = RetryInfo(), status_pb2.Status(code=error.value[0])
        hint.retry_delay.FromJsonString(self._retry_after)
        status.details.add().Pack(hint)
        return status.SerializeToString()

    def _check_attributes(self, owner):
        for attribute in owner.attributes:
            texts = (attribute.key, attribute.value.string_value)
            if any(len(text.encode()) > self._max_attribute for text in texts):
                self.truncated.append(attribute.key)

    def __exit__(self, *_):
        self._server.stop(0).wait()
