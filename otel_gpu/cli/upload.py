"""`otel-gpu upload`: sends a recording to an OTLP endpoint."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from otel_gpu.cli import CommandError
from otel_gpu.export import destinations
from otel_gpu.export.bookmark import keep_beside
from otel_gpu.export.outbox import UndeliveredError
from otel_gpu.export.upload import Upload
from otel_gpu.messages import say
from otel_gpu.recording import progress, reader
from otel_gpu.recording.inputs import Inputs
from otel_gpu.recording.parts import Part
from otel_gpu.units import printable

_ITEMS = {"traces": "spans", "metrics": "metrics"}


def upload(path: Path, retry_for: float, *, again: bool) -> dict[str, Any]:
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        say(printable(text))

    signals = destinations.signals()
    for left_out in (signal for signal in _ITEMS if signal not in signals):
        if value := os.getenv(name := f"OTEL_{left_out.upper()}_EXPORTER"):
            note(f"no {left_out} are sent, as {name}={value}")
    if not signals:
        raise CommandError(
            "there is nowhere to send to: give --endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT"
        )
    try:
        inputs = Inputs(path, note)
        found = [part for files in inputs.processes for part in files.parts]
        uploads = [Upload(destinations.connect(s), retry_for) for s in signals]
    except (reader.RecordingError, destinations.DestinationError) as error:
        raise CommandError(str(error)) from None
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None

    for part in {part.path.parent: part for part in found}.values():
        if (source := inputs.scratch.source_of(part.path)) != part.path:
            origin = Path(inputs.scratch.in_users_terms(str(part.path.parent)))
            keep_beside(source, part.path.parent, str(origin.relative_to(source.parent)))
    parts = {signal: [p for p in found if p.stream.signal == signal] for signal in signals}
    if again:  # All at once, or the upload after an interruption would skip the later files.
        for one in uploads:
            for part in parts[one.destination.signal]:
                one.rewind(part)

    outcome: dict[str, Any] = {"complete": not inputs.has_damage, "notes": notes}
    unreachable = set()
    for one in uploads:
        signal, name = one.destination.signal, one.destination.sender.name
        server = name.partition("/")[0]
        try:
            complete = server not in unreachable and _send(one, parts[signal], inputs.note)
        except UndeliveredError as error:
            complete = False
            if error.retry:
                unreachable.add(server)
        for process in sorted(one.overtaken):
            note(f"older spans of {process} were removed from the recording, and cannot be sent")
        outcome["complete"] &= complete and not one.tally.refused
        outcome[signal] = {"endpoint": name, **asdict(one.tally)}
    return outcome


def describe(outcome: dict[str, Any], *, again: bool) -> str:
    lines = []
    for signal, items in _ITEMS.items():
        if tally := outcome.get(signal):
            lines.append(f"sent {tally['sent']:,} {items} to {tally['endpoint']}")
            lines += (
                f"  {tally[fate]:,} {fate}" for fate in ("rejected", "refused") if tally[fate]
            )
    if not outcome["complete"]:
        command = "the same command without --again" if again else "the same command"
        lines.append(f"not everything was sent: {command} goes on from here")
    elif not any(outcome[signal]["sent"] for signal in _ITEMS if signal in outcome):
        lines.append("nothing was left to send: --again sends it all once more")
    return "\n".join(lines)


def succeeded(outcome: dict[str, Any]) -> bool:
    rejected = any(outcome[signal]["rejected"] for signal in _ITEMS if signal in outcome)
    return bool(outcome["complete"]) and not rejected


def _send(upload: Upload, parts: list[Part], note: reader.Note) -> bool:
    """Returns whether every file could be read."""
    readable = True
    left = sum(max(part.size - upload.bookmark(part.path).first_unsent, 0) for part in parts)
    with progress.reading(f"sending {upload.destination.signal}", left) as advance:
        for part in parts:
            try:
                upload.send(part, advance, note)
            except (reader.RecordingError, OSError) as error:
                note(str(error))
                readable = False
    return readable
