"""What `otel-gpu run` tells its programs. cpp/lifecycle reads the OTEL_GPU_RUN_* variables."""

import os
import time
from pathlib import Path

from otel_gpu import _native, settings, vendors
from otel_gpu.sdk import sampling
from otel_gpu.vendors.vendor import tracer_library

_PREFIX = "OTEL_GPU_RUN_"
_STARTUP = Path(__file__).parents[1] / "launch" / "startup"
_PART_BYTES = 16 << 20


def prepare(folder: Path, run_id: str, *, keep: bool) -> None:
    """Changes our own environment, which they inherit. `keep` is whether the recording stays."""
    for name in [name for name in os.environ if name.startswith(_PREFIX)]:
        del os.environ[name]  # Those of a run around this one.
    _undo_locale_coercion()
    os.environ[settings.ENABLED.name] = "true"
    if keep:
        os.environ[settings.OUTPUT.name] = str(folder)
    _native.set_options(settings.encoded())
    vendors.install_hooks()
    python_path = filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))
    os.environ["PYTHONPATH"] = os.pathsep.join(python_path)

    typed = (setting.name for setting in settings.ALL if setting is not settings.ENABLED)
    _set(
        ID=run_id,
        FOLDER=folder,
        PART_BYTES=0 if keep else _PART_BYTES,
        LIBRARY=tracer_library(),
        SETTINGS=settings.encoded(),
        TYPED=settings.encode_pairs({name: os.environ.get(name, "") for name in typed}),
        SAMPLE_BELOW=sampling.bound_from_settings(),
        **vendors.prepare_run(run_id),
    )


def open_window(delay: float, duration: float | None) -> None:
    start = time.time_ns() + round(delay * 1e9)
    if delay:
        _set(FROM=start)
    if duration is not None:
        _set(UNTIL=start + round(duration * 1e9))


def _undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for itself, and the program would inherit that."""
    original = (
        item.partition(b"=") for item in Path("/proc/self/environ").read_bytes().split(b"\0")
    )
    os.environ.pop("LC_CTYPE", None)
    os.environb.update({name: value for name, _, value in original if name == b"LC_CTYPE"})


def _set(**variables: object) -> None:
    os.environ.update({_PREFIX + name: str(value) for name, value in variables.items()})
