"""The `otel-gpu` command. Each subcommand imports its own code, so that `--help` is quick."""

import json
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from otel_gpu import __version__
from otel_gpu.cli import CommandError, tidy_at_sigterm
from otel_gpu.cli import report as report_command
from otel_gpu.cli.counters import counters
from otel_gpu.messages import say

_DAY = 86400.0
_YEAR = 365 * _DAY


class _WithPlainErrors(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except CommandError as error:
            _fail(str(error))
        except ValueError as error:  # OpenTelemetry reads some settings as it is imported.
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith("opentelemetry."):
                raise
            _fail(f"check the OTEL_* settings: {error}")


app = typer.Typer(
    cls=_WithPlainErrors,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _between(least: float, most: float) -> Callable[[float | None], float | None]:
    def check(seconds: float | None) -> float | None:
        if seconds is not None and not least <= seconds <= most:  # Not a number fails it too.
            raise typer.BadParameter(f"it must be from {least:g} to {most:.0f}")
        return seconds

    return check


AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Pid = Annotated[int, typer.Argument(metavar="PID", min=1, help="It and its descendants are told.")]
Endpoint = Annotated[
    str | None, typer.Option(metavar="URL", help="In place of OTEL_EXPORTER_OTLP_ENDPOINT.")
]
Protocol = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="grpc or http/protobuf, in place of the setting."),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"otel-gpu {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """OpenTelemetry for GPUs: trace any program, and get answers with or without a server."""


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="The program and its arguments.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            parser=report_command.output_path,
            help="Record into this folder. Default, with no endpoint set: otel-gpu-DATE-TIME-ID.",
        ),
    ] = None,
    delay: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", callback=_between(0, _YEAR), help="Start capturing after this long."
        ),
    ] = 0,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=_between(0.001, _YEAR),
            help="Capture for this long. The program runs on.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the summary as a last line of JSON on stdout.")
    ] = False,
) -> None:
    """Trace a program and its children. Export if an endpoint is set, else record."""
    from otel_gpu.cli import run

    run.run(command, output, delay, duration, as_json=as_json)


@app.command()
def pause(pid: Pid, as_json: AsJson = False) -> None:
    """Stop capturing in a live job."""
    _steer(pid, "paused", as_json=as_json)


@app.command()
def resume(pid: Pid, as_json: AsJson = False) -> None:
    """Capture again in a live job."""
    _steer(pid, "resumed", as_json=as_json)


@app.command()
def top(
    pid: Annotated[
        int | None,
        typer.Argument(
            metavar="[PID]", min=1, help="It and its descendants. Default: every traced process."
        ),
    ] = None,
    interval: Annotated[
        float,
        typer.Option(metavar="SECONDS", callback=_between(0.5, _DAY), help="Time between updates."),
    ] = 2,
    once: Annotated[bool, typer.Option("--once", help="Print one update, and exit.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each update as a line of JSON.")
    ] = False,
) -> None:
    """Watch a running job's steps, busy time, top kernels and memory."""
    from otel_gpu.cli import top

    top.run(pid, interval, once=once, as_json=as_json)


app.command()(report_command.report)
app.command()(report_command.diff)


@app.command()
def upload(
    path: Annotated[Path, typer.Argument(metavar="PATH", help=report_command.INPUTS)],
    endpoint: Endpoint = None,
    protocol: Protocol = None,
    retry_for: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            callback=_between(0, _YEAR),
            help="How long to retry an endpoint that is away or busy.",
        ),
    ] = 30,
    again: Annotated[
        bool, typer.Option("--again", help="Also send what this endpoint has had before.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send a recording, or the rest of it, to an OTLP endpoint."""
    from otel_gpu.cli import upload
    from otel_gpu.export import destinations

    destinations.choose(endpoint, protocol)
    with tidy_at_sigterm():
        outcome = upload.upload(path.expanduser(), retry_for, again=again)
    typer.echo(json.dumps(outcome) if as_json else upload.describe(outcome, again=again))
    raise typer.Exit(0 if upload.succeeded(outcome) else 1)


@app.command()
def doctor(endpoint: Endpoint = None, protocol: Protocol = None, as_json: AsJson = False) -> None:
    """Check the devices, libraries, features and endpoint."""
    from otel_gpu.cli import doctor
    from otel_gpu.export import destinations

    destinations.choose(endpoint, protocol)
    checks = doctor.examine()
    typer.echo(doctor.as_json(checks) if as_json else doctor.as_text(checks))
    raise typer.Exit(int(any(check.status == "broken" for check in checks)))


@app.command()
def monitor(
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=_between(0.1, _DAY),
            help="Time between exports. Default: OTEL_METRIC_EXPORT_INTERVAL, else 10 s.",
        ),
    ] = None,
) -> None:
    """Export every GPU's telemetry, under the OTEL_* settings, until stopped."""
    from otel_gpu.cli import monitor

    monitor.run(interval)


@app.command()
def prefix() -> None:
    """Print the CMake prefix of the C header, include/otel_gpu.h."""
    typer.echo(Path(__file__).parents[1])


def _steer(pid: int, state: str, *, as_json: bool) -> None:
    from otel_gpu.cli.steer import steer

    answered, late = steer(pid, pause=state == "paused")
    if as_json:
        typer.echo(json.dumps({state: answered, "pending": late}))
    elif answered:
        typer.echo(f"{state} {', '.join(map(str, answered))}")
    if late:
        _fail(f"no answer yet from {', '.join(map(str, late))}; the order stands until it is read")


app.command()(counters)


def _fail(message: str) -> NoReturn:
    say(message)
    raise typer.Exit(1)
