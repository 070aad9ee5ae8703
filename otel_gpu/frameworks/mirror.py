"""Passes on a flag that several threads change, with no lock that a fork could leave held."""

from collections.abc import Callable


def mirror(read: Callable[[], bool], write: Callable[[bool], None]) -> None:
    """Whichever thread writes last reads once more, so a stale value is never left standing."""
    written = None
    while (value := read()) != written:
        write(value)
        written = value
