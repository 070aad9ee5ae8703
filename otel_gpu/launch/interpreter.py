"""Whether the Python that the launcher is about to start will load otel-gpu.

One that does not would run untraced, with nothing of ours in it that could say so.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress

_PYTHON = re.compile(r"python[\d.]*t?")
_HAS_US = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('otel_gpu'))"
_LONGEST_SHEBANG = 256
_PROBE_TIMEOUT = 5.0


def why_untraced(command: list[str]) -> str | None:
    """None also for a command that is no Python program, since it may start one."""
    python, *arguments = _with_interpreter(command)
    if not _PYTHON.fullmatch(os.path.basename(python)):
        return None
    if option := next((letter for letter in _options(arguments) if letter in "EIS"), None):
        return f"Python's -{option} keeps the launcher's hook out; start it without -{option}"
    if os.path.dirname(python) != os.path.dirname(sys.executable) and _lacks_us(python):
        return f"otel-gpu is not installed for {python}; install it there"
    return None


def _with_interpreter(command: list[str]) -> list[str]:
    """The command as the kernel runs it: a script comes after the words of its first line."""
    words = [shutil.which(command[0]) or command[0], *command[1:]]
    with suppress(OSError), open(words[0], "rb") as file:
        if (line := file.readline(_LONGEST_SHEBANG)).startswith(b"#!"):
            first_line = os.fsdecode(line[2:]).split()
            if first_line and os.path.basename(first_line[0]) == "env":
                first_line = first_line[2 if first_line[1:2] == ["-S"] else 1 :]
            words = [*first_line, *words]
    return [shutil.which(words[0]) or words[0], *words[1:]]


def _options(arguments: list[str]) -> str:
    """The letters of the interpreter's own options, which end at the script, -c or -m."""
    letters, rest = "", iter(arguments)
    for argument in rest:
        if not (match := re.fullmatch(r"-(?!-|$)([^cmWX]*)(.?)(.*)", argument, re.DOTALL)):
            break
        plain, with_value, value = match.groups()
        letters += plain
        if with_value in ("c", "m"):
            break
        if with_value and not value:
            next(rest, None)
    return letters


def _lacks_us(python: str) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        probe = subprocess.run(
            [python, "-c", _HAS_US],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_TIMEOUT,
        )
        return probe.returncode != 0
    return False
