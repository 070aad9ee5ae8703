"""The subcommands of `otel-gpu` that run, steer, send and check."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# On a free-threaded Python, the command's own process is none the worse for having the GIL.
warnings.filterwarnings("ignore", "The global interpreter lock", RuntimeWarning)


class CommandError(Exception):
    """Its text is for the user."""


@contextmanager
def tidy_at_sigterm() -> Iterator[None]:
    """Makes SIGTERM an ordinary exit, which removes the files that were unpacked."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
