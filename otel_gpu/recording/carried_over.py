"""The message that starts each later file of metrics. cpp/recording/carry_over.h describes it."""

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import ScopeMetrics

from otel_gpu.schema import CARRIED_OVER_SCOPE_NAME


def carried_over(request: ExportMetricsServiceRequest) -> ScopeMetrics | None:
    """What only this message tells of the earlier files. None for any other message."""
    scopes = (scope for first in request.resource_metrics[:1] for scope in first.scope_metrics)
    return next((each for each in scopes if each.scope.name == CARRIED_OVER_SCOPE_NAME), None)
