"""A run with a folder to record into, and no endpoint, tries no server."""

import os
from collections.abc import Mapping

from otel_gpu import settings
from otel_gpu.sdk.entry_points import entry_points

_SIGNALS = ("TRACES", "METRICS", "LOGS")


def default_exporter(environ: Mapping[str, str] = os.environ) -> str:
    """For a signal whose exporter the user has not named."""
    endpoints = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        *(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT" for signal in _SIGNALS),
    ]
    return (
        "none" if settings.OUTPUT.read(environ) and not any(map(environ.get, endpoints)) else "otlp"
    )


def tell_other_distro(environ: Mapping[str, str] = os.environ) -> None:
    """Must run before that distro, which would default to a local collector.

    With no such distro the environment stays as it is, since the program's own SDK may read it.
    """
    if default_exporter(environ) == "none" and entry_points("opentelemetry_distro"):
        for signal in _SIGNALS:
            os.environ.setdefault(f"OTEL_{signal}_EXPORTER", "none")
