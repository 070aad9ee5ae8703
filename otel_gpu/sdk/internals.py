"""Every private name of OpenTelemetry that otel-gpu uses, and what is lost without each.

A name is looked up when its owner is first met, before anything relies on it. So the check imports
nothing, and an exporter that the program adds later is checked too.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from opentelemetry.sdk.version import __version__ as _release

from otel_gpu.messages import say

RELEASE = tuple(map(int, re.findall(r"\d+", _release)))


class UnknownReleaseError(Exception):
    """OpenTelemetry is not as we know it. The text is for the user."""

    def __init__(self, loss: str, cause: str) -> None:
        super().__init__(f"{loss}, because in OpenTelemetry {_release} {cause}; upgrade otel-gpu")
        self.loss = loss


@contextmanager
def switching_off() -> Iterator[None]:
    """Leaves the block at a missing name, and says what is lost, once for each loss."""
    try:
        yield
    except UnknownReleaseError as error:
        say(str(error), once=error.loss)


@dataclass
class Name:
    """A dotted `path` of attributes, from an instance of the class `owner` or from that module."""

    owner: str
    path: str
    loss: str
    since: tuple[int, ...] = ()  # The first release that has it.
    before: tuple[int, ...] = ()  # The first release on which we no longer use it, if any.

    @property
    def is_in_this_release(self) -> bool:
        return self.since <= RELEASE and not (self.before and self.before <= RELEASE)

    def get(self, holder: object) -> Any:
        """Raises UnknownReleaseError."""
        for attribute in self.path.split("."):
            try:
                holder = getattr(holder, attribute)
            except AttributeError:
                raise self.missing() from None
        return holder

    def find(self, holder: object) -> Any:
        """None if it is missing. That is said only if `holder` is of the class that has it."""
        with switching_off():
            try:
                return self.get(holder)
            except UnknownReleaseError:
                if self.is_expected_of(holder):
                    raise
        return None

    def load(self) -> Any:
        """As `get`, where the owner is a module."""
        try:
            return self.get(import_module(self.owner))
        except ImportError:
            raise self.missing() from None

    def set(self, holder: object, value: object) -> None:
        """Call it only once the name has been found."""
        *way, last = self.path.split(".")
        for attribute in way:
            holder = getattr(holder, attribute)
        setattr(holder, last, value)

    def is_expected_of(self, holder: object) -> bool:
        """Classes are compared by name, as importing some of them would cost time or warn."""
        return self.is_in_this_release and any(
            kind.__name__ == self.owner and kind.__module__.startswith("opentelemetry.sdk.")
            for kind in type(holder).__mro__
        )

    def missing(self) -> UnknownReleaseError:
        return UnknownReleaseError(self.loss, f"{self.owner} has no {self.path}")

    def changed(self) -> UnknownReleaseError:
        return UnknownReleaseError(self.loss, f"{self.owner}.{self.path} has changed")


_UNGUARDED = "may draw from the program's `random`, and over gRPC may crash a forked child"

# Its cache of entry points.
ENTRY_POINTS = Name(
    "opentelemetry.util._importlib_metadata", "entry_points", "starting takes a little longer"
)

# The current span.
NO_PARENTS = "GPU work is not put under the program's spans"
RUNTIME_CONTEXT = Name("opentelemetry.context", "_RUNTIME_CONTEXT", NO_PARENTS)

_loss = "each of the program's spans takes a little longer"
CONTEXT_VARIABLE = Name("ContextVarsRuntimeContext", "_current_context", _loss)
SPAN_IDS = Name("Span", "_context", _loss)
SPAN_END_TIME = Name("Span", "_end_time", _loss)
SPAN_LINKS = Name("Span", "_links._dq", _loss)

# The global providers.
_loss = "a provider that the program sets is refused under the launcher, and noticed late elsewhere"
TRACER_SET_ONCE = Name("the API of traces", "_TRACER_PROVIDER_SET_ONCE", _loss)
METER_SET_ONCE = Name("the API of metrics", "_METER_PROVIDER_SET_ONCE", _loss)
LOGGER_SET_ONCE = Name("the API of logs", "_LOGGER_PROVIDER_SET_ONCE", _loss)
UNSET_TRACER_PROVIDER = Name("the API of traces", "_PROXY_TRACER_PROVIDER", _loss)
UNSET_METER_PROVIDER = Name("the API of metrics", "_PROXY_METER_PROVIDER", _loss)
UNSET_LOGGER_PROVIDER = Name("the API of logs", "_PROXY_LOGGER_PROVIDER", _loss)

# Span processors.
_loss = "GPU spans are exported as the SDK's objects, which is slower"
SPAN_PROCESSORS = Name(
    "TracerProvider",
    "_active_span_processor._span_processors",
    f"{_loss}; span exporters {_UNGUARDED}",
)
SPAN_PROCESSORS_LOCK = Name("TracerProvider", "_active_span_processor._lock", _loss)
COMBINED_SPAN_PROCESSOR = Name(
    "Tracer", "span_processor", "GPU spans reach none of the program's exporters"
)
_loss = "GPU spans share the queue of the program's spans"
BATCH_EXPORT_LOCK = Name(
    "BatchSpanProcessor", "_batch_processor._export_lock", _loss, since=(1, 34)
)
EXPORT_BATCH = Name("BatchSpanProcessor", "_export_batch", _loss, before=(1, 34))
_loss = "a GPU span that is one of the SDK's objects does not say how much a limit cut from it"
DROPPED_ATTRIBUTES = Name("Span", "_attributes.dropped", _loss)
DROPPED_LINKS = Name("Span", "_links.dropped", _loss)

# Metric readers.
METRIC_READERS = Name(
    "MeterProvider",
    "_measurement_consumer._reader_storages",
    f"GPU metrics reach none of the program's metric readers, which {_UNGUARDED}",
)
CONSUME_MEASUREMENT = Name(
    "MetricReaderStorage", "consume_measurement", "exemplars draw from the program's `random`"
)
READER_COLLECT = Name(
    "MetricReader",
    "_collect",
    "GPU metrics go only to the stock OTLP exporters, and only at a flush and at exit",
)
READER_EXPORTER = Name(
    "PeriodicExportingMetricReader",
    "_exporter",
    f"GPU metrics are exported as the SDK's objects; metric exporters {_UNGUARDED}",
)
_loss = "GPU metrics are cumulative, whichever temporality is asked for"
READER_TEMPORALITY = Name("MetricReader", "_instrument_class_temporality", _loss)
EXPORTER_TEMPORALITY = Name("MetricExporter", "_preferred_temporality", _loss)
_loss = "the program's own metrics are not recorded"
RECEIVE_METRICS = Name("MetricReader", "_receive_metrics", _loss)
# What it takes to add a reader to a provider that has no method for that.
READER_STORAGE = Name(
    "opentelemetry.sdk.metrics._internal.metric_reader_storage",
    "MetricReaderStorage",
    _loss,
    before=(1, 43),
)
METER_SETTINGS = Name("MeterProvider", "_sdk_config", _loss, before=(1, 43))
COLLECT_FOR_READER = Name("MeterProvider", "_measurement_consumer.collect", _loss, before=(1, 43))
SET_READER_COLLECT = Name("MetricReader", "_set_collect_callback", _loss, before=(1, 43))

# The rules that GPU data follows.
SPAN_LIMITS = Name("TracerProvider", "_span_limits", "span limits do not apply to GPU spans")
_loss = "GPU data is exported even if its scope is disabled"
TRACER_CONFIGURATOR = Name("TracerProvider", "_tracer_configurator", _loss, since=(1, 40))
METER_CONFIGURATOR = Name("MeterProvider", "_meter_configurator", _loss, since=(1, 41))
EXEMPLAR_FILTER = Name(
    "MeterProvider", "_sdk_config.exemplar_filter", "GPU metrics ignore the exemplar filter"
)

_loss = "views do not apply to GPU metrics"
VIEWS = Name("MeterProvider", "_sdk_config.views", _loss)
VIEW_MATCH = Name("View", "_match", _loss)
VIEW_NAME = Name("View", "_name", _loss)
VIEW_DESCRIPTION = Name("View", "_description", _loss)
VIEW_ATTRIBUTE_KEYS = Name("View", "_attribute_keys", _loss)
VIEW_AGGREGATION = Name("View", "_aggregation", _loss)

_loss = "GPU metrics keep their own aggregation, whichever is asked for"
READER_AGGREGATION = Name("MetricReader", "_instrument_class_aggregation", _loss)
EXPORTER_AGGREGATION = Name("MetricExporter", "_preferred_aggregation", _loss)
EXPLICIT_BOUNDS = Name("ExplicitBucketHistogramAggregation", "_boundaries", _loss)
EXPLICIT_MIN_MAX = Name("ExplicitBucketHistogramAggregation", "_record_min_max", _loss)
_owner = "ExponentialBucketHistogramAggregation"
EXPONENTIAL_SIZE = Name(_owner, "_max_size", _loss)
EXPONENTIAL_SCALE = Name(_owner, "_max_scale", _loss)
EXPONENTIAL_MIN_MAX = Name(_owner, "_record_min_max", _loss, since=(1, 44))

# Log processors.
_loss = f"log exporters {_UNGUARDED}"
LOG_PROCESSORS = Name("LoggerProvider", "_multi_log_record_processor._log_record_processors", _loss)
BATCH_LOG_EXPORTER = Name(
    "BatchLogRecordProcessor", "_batch_processor._exporter", _loss, since=(1, 34)
)
# Before SDK 1.34, a batching processor has this name too.
SIMPLE_LOG_EXPORTER = Name("SimpleLogRecordProcessor", "_exporter", _loss)

# Resources.
METER_RESOURCE = Name(
    "MeterProvider", "_sdk_config.resource", "GPU metrics do not get the meter provider's resource"
)
_loss = "the program's own data does not get the attributes of its job and process"
UPDATE_TRACER_RESOURCE = Name("TracerProvider", "_update_resource", _loss, since=(1, 44))
UPDATE_METER_RESOURCE = Name("MeterProvider", "_update_resource", _loss, since=(1, 44))
RESOURCE_ATTRIBUTES = Name("Resource", "_attributes", _loss, before=(1, 44))

# The stock OTLP exporters.
_loss = "gRPC exporters get the SDK's objects, which is slower, and may crash a forked child"
GRPC_ENDPOINT = Name("the gRPC exporter", "_endpoint", _loss)
GRPC_INSECURE = Name("the gRPC exporter", "_insecure", _loss, since=(1, 40))
GRPC_CREDENTIALS = Name("the gRPC exporter", "_credentials", _loss, since=(1, 40))
GRPC_OPTIONS = Name("the gRPC exporter", "_channel_options", _loss, since=(1, 40))
GRPC_COMPRESSION = Name("the gRPC exporter", "_compression", _loss, since=(1, 40))
GRPC_CHANNEL = Name("the gRPC exporter", "_channel", _loss, before=(1, 40))
GRPC_HEADERS = Name("the gRPC exporter", "_headers", _loss)
GRPC_TIMEOUT = Name("the gRPC exporter", "_timeout", _loss)

_loss = "the program's gRPC exporters may crash a forked child"
GRPC_STUB = Name("the gRPC exporter", "_client", _loss)
GRPC_STUB_CLASS = Name("the gRPC exporter", "_stub", _loss)

_loss = "HTTP exporters get the SDK's objects, which is slower"
HTTP_ENDPOINT = Name("the HTTP exporter", "_endpoint", _loss)
HTTP_CLIENT_TIMEOUT = Name("the HTTP exporter", "_client._timeout", _loss, since=(1, 45))
HTTP_CLIENT_COMPRESS = Name("the HTTP exporter", "_client._compress", _loss, since=(1, 45))
HTTP_CLIENT_SUBMIT = Name("the HTTP exporter", "_client._submit", _loss, since=(1, 45))
HTTP_SESSION_TIMEOUT = Name("the HTTP exporter", "_timeout", _loss, before=(1, 45))
HTTP_SESSION_POST = Name("the HTTP exporter", "_export", _loss, before=(1, 45))

# Setting the SDK up.
CONFIGURATOR = Name(
    "opentelemetry.sdk._configuration",
    "_OTelSDKConfigurator",
    "nothing is exported unless the program sets the SDK up itself",
)
_loss = "processes with no Python keep every trace, whatever OTEL_TRACES_SAMPLER says"
SAMPLER_FROM_SETTINGS = Name("opentelemetry.sdk.trace.sampling", "_get_from_env_or_default", _loss)
ROOT_SAMPLER = Name("ParentBased", "_root", _loss)

# These are only offered to the SDK or matched against, so no release can lack them.
ON_ENDING = "_on_ending"  # A span processor's method.
LOGS_MODULES = ("opentelemetry.logs", "opentelemetry._logs")  # The second is before SDK 1.46.
GRPC_EXPORTER_MODULE = "opentelemetry.exporter.otlp.proto.grpc.exporter"
# Before SDK 1.40 an HTTP exporter raises when nothing answers, and its caller logs that.
EXPORTER_CALLER_LOGGERS = (
    "opentelemetry.sdk.trace.export",
    "opentelemetry.sdk.metrics._internal.export",
    "opentelemetry.sdk._logs._internal.export",
    "opentelemetry.sdk._shared_internal",
)
EXPORTER_LOGGERS = (
    GRPC_EXPORTER_MODULE,
    "opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "opentelemetry.exporter.otlp.proto.http.metric_exporter",
    "opentelemetry.exporter.otlp.proto.http._log_exporter",
    "opentelemetry.exporter.otlp.proto.http.log_exporter",
)
