"""Checks the settings, and where data would go."""

import difflib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from otel_gpu import settings
from otel_gpu.cli.doctor.check import Check
from otel_gpu.cli.doctor.features import OPT_IN, is_asked_for
from otel_gpu.export import destinations
from otel_gpu.export.outbox import UndeliveredError
from otel_gpu.export.upload import try_once
from otel_gpu.messages import SetupError
from otel_gpu.recording.reader import Signal

_TIMEOUT = 5.0
_OUR_OWN = ("OTEL_GPU_RUN_", "OTEL_GPU_STEERING")


def check() -> list[Check]:
    endpoints = list(map(_endpoint, destinations.signals()))
    advice = "set OTEL_EXPORTER_OTLP_ENDPOINT, or record with `otel-gpu run`"
    none = Check("endpoint", "off", "none is set, so none was tried", advice)
    return [*_settings(), *_folder(), *(endpoints or [none])]


def _settings() -> Iterator[Check]:
    known = {setting.name: setting for setting in settings.ALL}
    good = []
    for name, text in sorted(os.environ.items()):
        if name in known and text.strip():
            try:
                known[name].parse(text)
                good.append(f"{name}={text}")
            except SetupError as error:
                yield Check("settings", "broken", error.cause, error.fix)
        elif name not in known and name.startswith("OTEL_GPU") and not name.startswith(_OUR_OWN):
            (nearest,) = difflib.get_close_matches(name, known, 1, 0)
            yield Check(
                "settings", "broken", f"{name} is not a setting", f"the nearest is {nearest}"
            )
    if settings.sdk_disabled():
        yield Check("settings", "broken", "OTEL_SDK_DISABLED turns all tracing off", "unset it")
    for feature, name in OPT_IN.items():
        if not is_asked_for(feature):
            yield Check(feature, "off", "not asked for", f"set {name}=true, and check again")
    if good:
        yield Check("settings", "on", " ".join(good))


def _folder() -> Iterator[Check]:
    if folder := settings.OUTPUT.read():
        nearest = next(
            path for path in (Path(folder), *Path(folder).parents) if os.path.exists(path)
        )
        if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
            yield Check("recording", "on", folder)
        else:
            fix = f"set {settings.OUTPUT.name} to a writable folder"
            yield Check("recording", "broken", f"cannot write in {nearest}", fix)


def _endpoint(signal: Signal) -> Check:
    """With an empty request, which a collector answers and does not store."""
    name = f"{signal} endpoint"
    try:
        destination = destinations.connect(signal)
    except destinations.DestinationError as error:
        return Check(name, "broken", str(error))
    where = f"{destination.sender.name} over {destination.protocol}"
    started = time.monotonic()
    try:
        try_once(destination, b"", _TIMEOUT)
    except UndeliveredError as error:
        return Check(name, "broken", f"{where}: {error}", destinations.advice(destination, error))
    return Check(name, "on", f"{where} answered in {(time.monotonic() - started) * 1e3:.0f} ms")
