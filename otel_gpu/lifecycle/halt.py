"""The Python code that a thread leaves before a fatal signal stops it: see cpp/python/halt.cpp."""

import logging
import operator
import os

import opentelemetry

from otel_gpu import _native, threads

_OURS = ("devices", "export", "lifecycle", "recording")


def name_needed_code() -> None:
    """The delivery takes its locks or waits for its threads. No program's loop runs inside it."""

    # This frame is the trial of whether frames can be read.
    def tell(paths: tuple[str, ...]) -> None:
        _native.halt_outside(paths)

    package = os.path.dirname(threads.__file__)
    ours = [f"{package}/{part}/" for part in _OURS]
    sdk = [f"{root}/{part}/" for root in opentelemetry.__path__ for part in ("sdk", "exporter")]
    operator.call(tell, (threads.__file__, *ours, *sdk, logging.__file__))
