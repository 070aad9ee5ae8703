"""Messages for the person who runs the program."""

import os
import sys
from contextlib import suppress


class SetupError(Exception):
    """Something about this machine or this run that keeps a part of otel-gpu from working."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}" if self.fix else self.cause


_said: set[str] = set()


def say(message: str, *, once: str | None = None) -> None:
    """Writes to stderr, at most one time for each topic `once`.

    Not through `logging`, which is the program's to configure and may itself be exported.
    """
    if once is not None:
        if once in _said:
            return
        _said.add(once)
    with suppress(OSError, ValueError, AttributeError):  # The program may have closed stderr.
        # A standard stream is inheritable. If 2 is not, a file of the program's has the number now.
        if sys.stderr is not sys.__stderr__ or os.get_inheritable(2):
            sys.stderr.write(f"otel-gpu: {message}\n")
