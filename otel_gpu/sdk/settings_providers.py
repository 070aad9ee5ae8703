"""Providers that export nothing, for the commands that need only the rules in the settings."""

import logging
import os
from dataclasses import replace
from functools import cache
from importlib import import_module

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider, sampling


def from_settings() -> tuple[object, object]:
    """A tracer and a meter provider. Raises ValueError, with a text for the user."""
    if path := os.environ.get("OTEL_CONFIG_FILE"):
        return _from_file(path)
    return from_variables()


def from_variables() -> tuple[object, object]:
    """As `from_settings`, whatever a file says."""
    resource = Resource.get_empty()
    try:
        return (
            TracerProvider(sampling.ALWAYS_ON, resource, shutdown_on_exit=False),
            MeterProvider(resource=resource, shutdown_on_exit=False),
        )
    except ValueError as error:
        raise ValueError(f"check the OTEL_* settings: {error}") from None


@cache
def _from_file(path: str) -> tuple[object, object]:
    """The only public way from a file to providers makes them the global ones."""
    # The loader logs each error with a traceback before it raises it.
    logging.getLogger("opentelemetry.configuration.file").setLevel(logging.CRITICAL)
    try:
        package = import_module("opentelemetry.configuration")
        whole = package.load_config_file(path)
        spans, meters = whole.tracer_provider, whole.meter_provider
        package.configure_sdk(
            package.OpenTelemetryConfiguration(
                file_format=whole.file_format,
                attribute_limits=whole.attribute_limits,
                tracer_provider=spans and replace(spans, processors=[], sampler=None),
                meter_provider=meters and replace(meters, readers=[]),
            )
        )
    except ImportError:
        raise ValueError(
            "OTEL_CONFIG_FILE needs a package: pip install opentelemetry-configuration"
        ) from None
    except Exception as error:
        raise ValueError(f"check OTEL_CONFIG_FILE: {error}") from None
    return trace.get_tracer_provider(), metrics.get_meter_provider()
