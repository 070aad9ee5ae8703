"""Entry points, from OpenTelemetry's cache if it has one: a new search reads every distribution."""

from collections.abc import Callable, Collection
from importlib import metadata

entry_points: Callable[..., Collection[metadata.EntryPoint]]
try:
    from opentelemetry.util._importlib_metadata import entry_points
except ImportError:
    entry_points = metadata.entry_points

__all__ = ["entry_points"]
