"""What `otel-gpu run` tells its programs. cpp/lifecycle reads the OTEL_GPU_RUN_* variables."""

import os
import sys
import time
from pathlib import Path

from otel_gpu import _native, settings, vendors
from otel_gpu.sdk import job, sampling
from otel_gpu.vendors import mpi, xpu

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
    settings.try_no_server_if_only_recording()
    _native.set_options(settings.encoded())
    vendors.install_hooks()
    library = os.path.abspath(os.fsdecode(_native.library_path()))
    xpu.preload(library)
    python_path = filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))
    os.environ["PYTHONPATH"] = os.pathsep.join(python_path)

    typed = (setting.name for setting in settings.ALL if setting is not settings.ENABLED)
    packages = (path for path in sys.path if os.path.isdir(os.path.join(path, "nvidia")))
    _set(
        ID=run_id,
        FOLDER=folder,
        PART_BYTES=0 if keep else _PART_BYTES,
        LIBRARY=library,
        SETTINGS=settings.encoded(),
        TYPED=settings.encode_pairs({name: os.environ.get(name, "") for name in typed}),
        PACKAGES=settings.encode_pairs(
            {f"{place:03}": path for place, path in enumerate(packages)}
        ),
        SAMPLE_BELOW=sampling.bound_from_settings(),
        # Where each rank has a run of its own, only the job is common to them.
        MPI_WORLD=mpi.world_id() if job.current().world_size else int(run_id, 16) | 1,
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
