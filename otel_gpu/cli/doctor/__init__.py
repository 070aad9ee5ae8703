"""`otel-gpu doctor`: what can be traced on this machine, and where it would go."""

import json
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from importlib.metadata import version
from textwrap import fill

from rich.console import Console

from otel_gpu import __version__, _native, settings
from otel_gpu.cli import CommandError
from otel_gpu.cli.doctor import export, runtimes, tracing
from otel_gpu.cli.doctor.check import Check
from otel_gpu.sdk import settings_providers
from otel_gpu.units import printable

_NAME_WIDTH, _STATUS_WIDTH = 18, 8
_WIDTH = 100


def examine() -> list[Check]:
    try:
        settings_providers.from_variables()  # Or each runtime's probe would fail, and be blamed.
    except ValueError as error:
        raise CommandError(str(error)) from None
    _native.set_options(settings.encoded())
    spinner = Console(stderr=True).status("starting each runtime")
    with spinner, ThreadPoolExecutor(len(runtimes.ALL) + 1) as pool:
        started = [pool.submit(tracing.check, runtime) for runtime in runtimes.ALL]
        started.append(pool.submit(export.check))
        return [check for checks in started for check in checks.result()]


def as_json(checks: list[Check]) -> str:
    return json.dumps({"versions": _versions(), "checks": list(map(asdict, checks))}, indent=2)


def as_text(checks: list[Check]) -> str:
    lines = [", ".join(map(" ".join, _versions().items())), ""]
    indent = " " * (_NAME_WIDTH + _STATUS_WIDTH)
    for check in checks:
        first = f"{check.name:<{_NAME_WIDTH}}{check.status:<{_STATUS_WIDTH}}"
        lines.append(_wrap(check.detail, first, indent))
        lines += (indent + printable(item) for item in (*check.devices, *check.libraries))
        if check.fix:
            lines.append(_wrap(f"fix: {check.fix}", indent, indent))
    return "\n".join(lines)


def _wrap(text: str, first: str, indent: str) -> str:
    return fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _versions() -> dict[str, str]:
    return {
        "otel-gpu": __version__,
        "opentelemetry-sdk": version("opentelemetry-sdk"),
        "Python": platform.python_version(),
        "Linux": platform.release(),
    }
