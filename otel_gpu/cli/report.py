"""`otel-gpu report` and `diff`. They import their code when they run, so that `--help` is quick."""

import io
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from otel_gpu.cli import tidy_at_sigterm
from otel_gpu.messages import say
from otel_gpu.recording.window import Bound, Window
from otel_gpu.units import printable

_SLOWER = 3  # The exit code. One is for errors, and two for usage.


def output_path(text: str) -> Path:
    if text.endswith(".otlp"):
        raise typer.BadParameter("that is the name of a recording's file")
    if not text.strip() or text.startswith("--"):  # The next option, as in `--html --json`.
        raise typer.BadParameter("it needs a path")
    return Path(text).expanduser()


def _percent(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise typer.BadParameter(f"{text!r} is not a percentage such as 5 or 2.5%")
    return percent


def _bound(text: str) -> Bound:
    try:
        return Bound.parse(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _bound_option(name: str, help_text: str) -> Any:
    return typer.Option(name, metavar="WHEN", parser=_bound, help=help_text)


INPUTS = "A recording, or another profiler's or a collector's trace: a folder, archive or file."
_FROM = "Begin at a step (100), a time into the run (30s, 5m) or a date and time."
_TO = "End after a step, or at a time."
_TWICE = " Given twice, the first is for A and the second for B."
_Json = Annotated[bool, typer.Option("--json", help="Print every row as JSON, for scripts.")]
_Csv = Annotated[
    Path | None,
    typer.Option(metavar="OUT_DIR", parser=output_path, help="Write each table as CSV."),
]
_Top = Annotated[int, typer.Option(metavar="N", min=1, help="Rows to print of a long table.")]


def report(
    path: Annotated[Path, typer.Argument(metavar="PATH", help=INPUTS)],
    as_json: _Json = False,
    csv: _Csv = None,
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", parser=output_path, help="Write one offline page, with a timeline."
        ),
    ] = None,
    perfetto: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", parser=output_path, help="Write a Chrome trace; gzipped if named .gz."
        ),
    ] = None,
    rocpd: Annotated[
        Path | None,
        typer.Option(metavar="FILE", parser=output_path, help="Write a database for ROCm's tools."),
    ] = None,
    unified_memory: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT_DIR",
            parser=output_path,
            help="Write unified_memory.txt and .json, and print their paths, not the tables.",
        ),
    ] = None,
    rank: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this rank. Repeatable.")
    ] = None,
    pid: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this process. Repeatable.")
    ] = None,
    start: Annotated[Bound | None, _bound_option("--from", _FROM)] = None,
    end: Annotated[Bound | None, _bound_option("--to", _TO)] = None,
    top: _Top = 15,
) -> None:
    """Say where a recording's GPU time went, and what to try."""
    from otel_gpu.recording.loader import load
    from otel_gpu.report import outputs

    window = Window.between(start, end)
    with _plain_errors(path):
        recording = load(path.expanduser(), ranks=rank or (), pids=pid or (), window=window)
        files = outputs.Files(csv, html, perfetto, rocpd, unified_memory)
        outputs.report(recording, as_json, top, files)


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="The recording to compare against.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The new recording. It may be A again.")],
    fail_over: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            parser=_percent,
            help=f"Exit with {_SLOWER} if GPU time grew by more: in all, or for each launch of a "
            "kernel or call of a span that has 1% of it.",
        ),
    ] = None,
    latency: Annotated[
        bool,
        typer.Option(
            "--latency",
            help="With --fail-over, also judge the p50 and p99 wall time of requests and steps.",
        ),
    ] = False,
    starts: Annotated[list[Bound] | None, _bound_option("--from", _FROM + _TWICE)] = None,
    ends: Annotated[list[Bound] | None, _bound_option("--to", _TO + _TWICE)] = None,
    as_json: _Json = False,
    csv: _Csv = None,
    top: _Top = 15,
) -> None:
    """Say what changed between two recordings, by kernel and by span."""
    from otel_gpu.report import outputs

    if latency and fail_over is None:
        raise typer.BadParameter("it needs a limit, as in --fail-over 5", param_hint="--latency")
    old, new = (
        outputs.Side(path.expanduser(), Window.between(start, end))
        for path, start, end in zip(
            (a, b), _for_each_side(starts, "--from"), _for_each_side(ends, "--to"), strict=True
        )
    )
    gate = None if fail_over is None else outputs.Gate(fail_over, latency)
    with _plain_errors(f"{a} or {b}"):
        if not outputs.diff(old, new, gate, as_json, top, csv):
            raise typer.Exit(_SLOWER)


def _for_each_side(bounds: list[Bound] | None, option: str) -> list[Bound | None]:
    if bounds and len(bounds) > 2:
        raise typer.BadParameter("give it once, or for A and then for B", param_hint=option)
    return [bounds[0], bounds[-1]] if bounds else [None, None]


def summary(folder: Path, only: str = "", as_json: bool = False) -> str:
    """What `otel-gpu run` prints, of the processes whose files have `only` in their name."""
    from otel_gpu.recording.loader import load
    from otel_gpu.report import outputs

    return outputs.summary(load(folder, only=only), as_json)


@contextmanager
def _plain_errors(subject: object) -> Iterator[None]:
    from otel_gpu.recording.reader import RecordingError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Its encoding may lack a name's letters.
    try:
        with tidy_at_sigterm():
            yield
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. typer ends quietly.
        raise
    except RecordingError as error:
        say(printable(str(error)))
        raise typer.Exit(1) from None
    except OSError as error:
        say(printable(f"cannot use {error.filename or subject}: {error.strerror}"))
        raise typer.Exit(1) from None
