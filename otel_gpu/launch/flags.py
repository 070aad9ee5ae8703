"""Makes each setting a flag of opentelemetry-instrument.

The launcher imports this module just before it parses its arguments, and turns every OTEL_* name
here into a flag that takes a value. So this is also where a bare switch gets its value.
"""

import os
import shutil
import sys
import traceback
from typing import NamedTuple

from otel_gpu import settings
from otel_gpu.messages import say

globals().update({setting.name: setting.name for setting in settings.ALL})

_SWITCHES = {setting.flag for setting in settings.ALL if isinstance(setting.default, bool)}


class Launch(NamedTuple):
    arguments: list[str]  # As the launcher should see them.
    variables: dict[str, str]  # That its flags set.
    command: list[str]


def rewrite(arguments: list[str]) -> Launch:
    options: list[str] = []
    variables: dict[str, str] = {}
    rest = list(arguments)
    while rest and rest[0].startswith("--") and rest[0] not in ("--", "--help", "--version"):
        flag, has_value, value = rest.pop(0).partition("=")
        if not has_value:
            if _is_bare_switch(flag, rest):
                value = "true"
            elif rest and not rest[0].startswith("--"):
                value = rest.pop(0)
            else:  # The launcher will say what is missing.
                return Launch([*options, flag, *rest], variables, [])
        options.append(f"{flag}={value}")
        variables["OTEL_" + flag[2:].upper()] = value
    # argparse refuses even the program's own `--gp`, as short for more than one flag of ours.
    if not rest[:1] or not rest[0].startswith("-"):
        prefixes = [word.partition("=")[0] for word in rest if word.startswith("--g")]
        if any(setting.flag.startswith(prefix) for prefix in prefixes for setting in settings.ALL):
            options.append("--")
    command = rest[1:] if rest[:1] == ["--"] else rest
    return Launch(options + rest, variables, command)


def _is_bare_switch(flag: str, rest: list[str]) -> bool:
    if len(rest) > 1 and rest[0].strip().lower() in settings.SWITCH_WORDS:
        return False
    if flag == settings.COUNTERS.flag and rest:  # It also takes names.
        return rest[0].startswith("--") or shutil.which(rest[0]) is not None
    return flag in _SWITCHES


def _prepare_launch() -> None:
    sys.argv[1:], variables, command = rewrite(sys.argv[1:])
    switch = settings.ENABLED.name
    if any(setting.name in variables for setting in settings.ALL) and not os.getenv(switch):
        os.environ[switch] = "true"  # Any flag of ours asks for tracing. `--gpu false` still wins.
    environ = {**os.environ, **variables}
    if not settings.SWITCH_WORDS.get(environ.get(switch, "").strip().lower()):
        return
    from otel_gpu.launch import interpreter, only_recording

    only_recording.tell_other_distro(environ)
    if command and (reason := interpreter.why_untraced(command)):
        say(f"this program is not traced: {reason}")


if any(
    frame.f_code.co_name == "run"
    and frame.f_globals.get("__name__") == "opentelemetry.instrumentation.auto_instrumentation"
    for frame, _ in traceback.walk_stack(sys._getframe())
):
    _prepare_launch()
