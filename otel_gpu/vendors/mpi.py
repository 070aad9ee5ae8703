"""Traces MPI from the moment that the program loads it."""

import ctypes
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import wrapt

from otel_gpu import _native
from otel_gpu.sdk import job
from otel_gpu.vendors import loader
from otel_gpu.vendors.vendor import Started, Vendor

_FILES = ("libmpi.so.12", "libmpi.so.40")  # MPICH's and Open MPI's.
_NATIVE = _native.vendors()["MPI"]


class Mpi(Vendor):
    name = "MPI"
    libraries = r"libmpi\."
    attaches = False

    def hook(self, *, first: bool) -> None:
        _watch_imports()

    def prepare_run(self, run_id: str) -> Mapping[str, str]:
        # Where each rank has a run of its own, only the job is common to them.
        return {"MPI_WORLD": str(world_id() if job.current().world_size else int(run_id, 16) | 1)}

    def start(self) -> Started:
        mpi = loader.load("MPI", *(os.path.join(sys.prefix, "lib", f) for f in _FILES), *_FILES)
        text = ctypes.create_string_buffer(1 << 14)
        mpi.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
        _attach()
        version = text.value.decode(errors="replace").splitlines()[0].split(",")[0]
        return Started(" ".join(version.split()))


@cache
def _watch_imports() -> None:
    """Once and for good: when nothing is traced, calls are only counted and passed on."""
    _attach()
    for module in "torch.autograd", "mpi4py":  # PyTorch may be linked with MPI.
        wrapt.register_post_import_hook(lambda _: _attach(), module)
    # This import initialises MPI. Had that happened earlier, a hook above would have found it.
    wrapt.register_post_import_hook(lambda _: _attach(unused=True), "mpi4py.MPI")


def _attach(*, unused: bool = False) -> None:
    _NATIVE.prepare(job=world_id(), unused=unused)


@cache
def world_id() -> int:
    """The same on every rank and, where the launcher allows, different in every run."""
    run = os.getenv("PMIX_NAMESPACE") or _hydra_run() or os.getenv("SLURM_JOB_ID", "")
    return int.from_bytes(hashlib.blake2b(os.fsencode(run), digest_size=8).digest()) | 1


def _hydra_run() -> str | None:
    """MPICH's mpiexec names the run only to its proxies, one of which is our ancestor."""
    process = os.getppid() if "PMI_RANK" in os.environ else 0
    with suppress(OSError):
        while process:
            command = os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes())
            if found := re.search(r"pmi_proxy\0--control-port\0([^\0]+).*\0--pgid\0(\d+)", command):
                return " ".join(found.groups())
            status = Path(f"/proc/{process}/stat").read_bytes()
            process = int(status.rpartition(b")")[2].split()[1])
    return None
