"""The features that a setting turns on."""

from otel_gpu import _native, settings
from otel_gpu.schema import Feature

OPT_IN = {Feature.COUNTERS: settings.COUNTERS.name, Feature.STALLS: settings.STALLS.name}


def is_asked_for(feature: str) -> bool:
    return feature in OPT_IN and bool(getattr(_native.options(), feature))
