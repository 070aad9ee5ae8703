"""What a provider's limits, views, filters and configurators say of our scope.

GPU data passes through none of the SDK's spans or instruments, so we ask, and apply the answers.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

from opentelemetry.sdk.metrics import (
    AlwaysOffExemplarFilter,
    ExemplarFilter,
    MeterProvider,
    TraceBasedExemplarFilter,
    view,
)
from opentelemetry.sdk.resources import Resource

from otel_gpu import _native
from otel_gpu.messages import say
from otel_gpu.sdk import internals, private_random
from otel_gpu.sdk.objects import SCOPE

Kind = Literal["counter", "histogram", "observable_gauge", "observable_up_down_counter"]

_USUAL_AGGREGATIONS = {
    "counter": view.SumAggregation,
    "observable_gauge": view.LastValueAggregation,
    "observable_up_down_counter": view.SumAggregation,
}
_LARGEST_LIMIT = 2**63


class ExplicitBuckets(NamedTuple):
    bounds: tuple[float, ...] | None = None  # None for the metric's own.
    min_max: bool = True


class ExponentialBuckets(NamedTuple):
    max_size: int
    max_scale: int
    min_max: bool = True


class Stream(NamedTuple):
    """One form in which a metric is exported. What is None stays as it is."""

    name: str | None = None
    description: str | None = None
    attribute_keys: frozenset[str] | None = None
    buckets: ExplicitBuckets | ExponentialBuckets = ExplicitBuckets()


def span_limits(tracer_provider: object) -> _native.SpanLimits | None:
    """None if it has disabled our scope."""
    if not _is_enabled(internals.TRACER_CONFIGURATOR, tracer_provider):
        return None
    limits = internals.SPAN_LIMITS.find(tracer_provider)
    names = "max_span_attributes", "max_span_attribute_length", "max_links"
    values = (getattr(limits, name, None) for name in names)
    return _native.SpanLimits(*(value and min(int(value), _LARGEST_LIMIT) for value in values))


class MetricRules:
    """A reader stays with its meter provider, but the program may change its tracer provider."""

    def __init__(
        self, meter_provider: object, get_tracer_provider: Callable[[], object] = lambda: None
    ) -> None:
        self._provider = meter_provider
        self._get_tracer_provider = get_tracer_provider
        self._views = internals.VIEWS.find(meter_provider) or ()
        self.exemplar_filter = _exemplar_filter(meter_provider)

    @property
    def enabled(self) -> bool:
        return _is_enabled(internals.METER_CONFIGURATOR, self._provider)

    @property
    def spans_enabled(self) -> bool:
        return _is_enabled(internals.TRACER_CONFIGURATOR, self._get_tracer_provider())

    def streams(
        self, name: str, unit: str, kind: Kind, preferred: Mapping[type, object] | None
    ) -> list[Stream]:
        """One for each view that matches. `preferred` is an aggregation by class of instrument."""
        instrument = getattr(self._scratch_meter, f"create_{kind}")(name, unit=unit)
        default = next(
            (one for of, one in (preferred or {}).items() if isinstance(instrument, of)), None
        )
        chosen: list[tuple[Stream, object]] = []
        with internals.switching_off():
            chosen = [_read(one, default) for one in self._views if _matches(one, instrument)]
        return [
            stream._replace(buckets=_buckets(aggregation, name, kind))
            for stream, aggregation in chosen or [(Stream(), default)]
            if not isinstance(aggregation, view.DropAggregation)
        ]

    @cached_property
    def _scratch_meter(self) -> Any:
        """Its instruments never measure. They let each view choose by the SDK's own logic."""
        provider = MeterProvider(
            resource=Resource.get_empty(),
            exemplar_filter=AlwaysOffExemplarFilter(),
            shutdown_on_exit=False,
        )
        return provider.get_meter(SCOPE.name, SCOPE.version)


def _is_enabled(configurator: internals.Name, provider: object) -> bool:
    configure = configurator.find(provider)
    try:
        return configure is None or bool(configure(SCOPE).is_enabled)
    except Exception:  # The SDK too takes a failure for the default.
        return True


def _exemplar_filter(meter_provider: object) -> ExemplarFilter:
    found: ExemplarFilter | None = internals.EXEMPLAR_FILTER.find(meter_provider)
    if found and private_random.sampler_draws(found):
        say(
            "the exemplar filter draws from the program's `random`, so it is not asked about GPU "
            "metrics; give it a random.Random() of its own",
            once="exemplar filter draws",
        )
        found = None
    return found or TraceBasedExemplarFilter()


def _matches(one: view.View, instrument: object) -> bool:
    # With OTEL_SDK_DISABLED set after the provider was made, the instrument is a nameless no-op.
    return hasattr(instrument, "name") and bool(internals.VIEW_MATCH.get(one)(instrument))


def _read(one: view.View, default: object) -> tuple[Stream, object]:
    keys = internals.VIEW_ATTRIBUTE_KEYS.get(one)
    aggregation = internals.VIEW_AGGREGATION.get(one)
    stream = Stream(
        internals.VIEW_NAME.get(one),
        internals.VIEW_DESCRIPTION.get(one),
        None if keys is None else frozenset(keys),
    )
    return stream, default if isinstance(aggregation, view.DefaultAggregation) else aggregation


def _buckets(aggregation: object, name: str, kind: Kind) -> ExplicitBuckets | ExponentialBuckets:
    with internals.switching_off():
        match kind, aggregation:
            case "histogram", view.ExplicitBucketHistogramAggregation():
                bounds = internals.EXPLICIT_BOUNDS.get(aggregation)
                return ExplicitBuckets(
                    None if bounds is None else tuple(bounds),
                    internals.EXPLICIT_MIN_MAX.get(aggregation),
                )
            case "histogram", view.ExponentialBucketHistogramAggregation():
                return ExponentialBuckets(
                    internals.EXPONENTIAL_SIZE.get(aggregation),
                    internals.EXPONENTIAL_SCALE.get(aggregation),
                    internals.EXPONENTIAL_MIN_MAX.find(aggregation) is not False,
                )
            case _, None | view.DefaultAggregation():
                pass
            case _ if type(aggregation) is not _USUAL_AGGREGATIONS.get(kind):
                other = type(aggregation).__name__
                say(f"{other} is not applied to GPU metrics such as {name}", once=other)
    return ExplicitBuckets()
