"""The features that a setting turns on."""

from otel_gpu import _native, settings

OPT_IN = {"counters": settings.COUNTERS.name, "stalls": settings.STALLS.name}


def is_asked_for(feature: str) -> bool:
    return feature in OPT_IN and bool(getattr(_native.options(), feature))
