"""The global logger provider, whose module is `opentelemetry._logs` before SDK 1.46."""

import sys


def logger_provider() -> object:
    """None if the program has loaded neither. Importing the old one on a new SDK would warn."""
    for name in "opentelemetry.logs", "opentelemetry._logs":
        if get := getattr(sys.modules.get(name), "get_logger_provider", None):
            return get()
    return None
