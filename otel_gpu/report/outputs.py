"""What the commands print and write."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_gpu.export.summary import summarise
from otel_gpu.messages import say
from otel_gpu.recording.loader import Recording, load
from otel_gpu.recording.private_files import private_files
from otel_gpu.recording.reader import RecordingError
from otel_gpu.recording.totals import Process
from otel_gpu.recording.window import Window
from otel_gpu.report import caveats, data_files, terminal, unified_memory, unified_memory_files
from otel_gpu.report.contents import Report
from otel_gpu.report.diff import Run, compare, latency_regressions, regressions, why_incomparable
from otel_gpu.report.tables.devices import dropped
from otel_gpu.units import printable


class Files(NamedTuple):
    csv: Path | None
    html: Path | None
    perfetto: Path | None
    rocpd: Path | None
    unified_memory: Path | None


def report(recording: Recording, as_json: bool, top: int, files: Files) -> None:
    for path in filter(None, files):
        if path.exists() and any(map(path.samefile, recording.inputs.scratch.sources)):
            raise RecordingError(f"{path} is being read, and would be lost; write to another name")
    contents = Report.of(recording)
    recording.notes += caveats.repeated_runs(recording)
    paths = []
    if files.unified_memory:
        with _writing(files.unified_memory):
            paths = unified_memory_files.write(
                unified_memory.build(recording), files.unified_memory
            )
    if files.csv:
        with _writing(files.csv):
            data_files.write_csv(contents.data(), files.csv)
    if files.html:
        from otel_gpu.report import page  # Its libraries are slow to import.

        with _writing(files.html):
            files.html.write_text(page.render(contents), encoding="utf-8")
    if files.perfetto:
        from otel_gpu.report import perfetto

        with _writing(files.perfetto):
            perfetto.write(recording, files.perfetto)
    if files.rocpd:
        from otel_gpu.report import rocpd

        with _writing(files.rocpd):
            rocpd.write(recording, files.rocpd)

    if as_json:
        print(data_files.as_json(contents.data(), notes=recording.notes))
    elif paths:
        print(*(printable(str(path)) for path in paths), sep="\n")
    else:
        terminal.print_report(contents, top)
    _say_all(recording.notes)
    written = files.csv, files.html, files.perfetto, files.rocpd
    _say_all([f"wrote {path}" for path in written if path])


class Side(NamedTuple):
    path: Path
    window: Window | None

    def __str__(self) -> str:
        return f"{self.path} {self.window}" if self.window else str(self.path)


class Gate(NamedTuple):
    percent: float
    latency: bool


def diff(a: Side, b: Side, gate: Gate | None, as_json: bool, top: int, csv: Path | None) -> bool:
    """Returns whether nothing grew by more than the gate allows."""
    notes: list[str] = []

    def read(side: Side) -> Run:
        run = Run.of(recording := load(side.path, window=side.window))
        recording.notes += *caveats.incomplete_totals(recording), *caveats.repeated_runs(recording)
        notes.extend(f"{side.path}: {note}" for note in recording.notes)
        losses = dropped(recording).rows
        notes.extend(f"{side}: {r['process']} lost {r['count']:,} {r['effect']}" for r in losses)
        if gate and (recording.inputs.has_damage or recording.inputs.is_cut_off):
            _say_all(notes)
            raise RecordingError(f"--fail-over cannot judge {side}, as part of it is unreadable")
        if gate and not run.gpu_time:
            raise RecordingError(f"{side} has no GPU time for --fail-over to compare")
        return run

    old, new = read(a), read(b)
    tables = compare(old, new)
    slower: list[str] = []
    if gate:
        if cause := why_incomparable(old, new):
            _say_all(notes)
            raise RecordingError(f"--fail-over cannot compare these runs: {cause}")
        slower += regressions(old, new, gate.percent / 100)
        if gate.latency:
            slower += latency_regressions(old, new, gate.percent / 100)
    if csv:
        with _writing(csv):
            data_files.write_csv(tables, csv)
    if as_json:
        print(data_files.as_json(tables, regressions=slower, notes=notes))
    else:
        print(f"A: {printable(str(a))}\nB: {printable(str(b))}")
        out = terminal.console()
        for table in tables:
            terminal.print_table(out, table, top)
    _say_all([*notes, *(f"over {gate.percent:g}%: {each}" for each in slower if gate)])
    return not slower


def summary(recording: Recording, as_json: bool) -> str:
    contents = Report.of(recording)
    _say_all(recording.notes)
    if as_json:
        return data_files.as_json(contents.data(), notes=recording.notes)
    parts = list(map(_as_at_exit, recording.processes))
    if contents.verdict.shares:
        parts.append(textwrap.fill(printable(contents.verdict.text), terminal.WIDEST_PROSE))
    if contents.findings:
        titles = (f"\n  {each.kind.title} ({printable(each.where)})" for each in contents.findings)
        parts.append("".join(["findings, which `otel-gpu report` explains:", *titles]))
    return "\n\n".join(parts)


def _as_at_exit(process: Process) -> str:
    if not process.has_totals:
        return printable(process.title)
    request = ExportMetricsServiceRequest()
    request.resource_metrics.add().scope_metrics.add().metrics.extend(process.metrics.values())
    return f"{printable(process.title)}\n{summarise(request, process.recording_losses)}"


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        with private_files():
            path.parent.mkdir(parents=True, exist_ok=True)
            yield
    except OSError as error:
        error.filename = error.filename or path  # A full disk names no file.
        raise


def _say_all(notes: list[str]) -> None:
    for note in dict.fromkeys(notes):
        say(printable(note))
