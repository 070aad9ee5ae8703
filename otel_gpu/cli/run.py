"""`otel-gpu run`: traces a program and its children, with or without Python in them."""

import errno
import json
import os
import secrets
import shlex
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from otel_gpu import _native, settings
from otel_gpu.cli import CommandError, environment, report
from otel_gpu.cli.child import Child, end_like
from otel_gpu.cli.follower import Follower
from otel_gpu.cli.native_files import native_files
from otel_gpu.cli.native_telemetry import NativeTelemetry
from otel_gpu.export import destinations
from otel_gpu.export.exit_deadline import HEALTHY_PACE, Deadline
from otel_gpu.messages import say
from otel_gpu.recording.private_files import private_files
from otel_gpu.recording.reader import RecordingError
from otel_gpu.recording.writer import EXPORTED_MARK
from otel_gpu.sdk import job
from otel_gpu.vendors import mpi

_PERIOD = 0.1
_TELEMETRY_TIMEOUT = 0.7
_EXIT_TIMEOUT = 1.1
_NOTHING = "no GPU work was reported; `otel-gpu doctor` checks what can be traced here"
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127  # As a shell's.


def run(
    command: list[str], output: Path | None, delay: float, duration: float | None, *, as_json: bool
) -> NoReturn:
    if settings.sdk_disabled():
        say("nothing is traced, as OTEL_SDK_DISABLED is set")
    session = _Session(output)
    environment.prepare(session.folder, session.id, keep=session.keep)
    environment.open_window(delay, duration)
    steering = _native.Steering()
    os.environ["OTEL_GPU_STEERING"] = steering.path  # A later child starts under the last order.
    try:
        child = Child(command)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        session.remove_if_unused()
        end_like(_NOT_FOUND if error.errno == errno.ENOENT else _NOT_EXECUTABLE)

    session.follow()
    while (status := child.wait(_PERIOD)) is None:
        steering.acknowledge_orders()
    steering.close()
    try:
        outcome = session.finish(as_json=as_json)
        if as_json:
            outcome = {"exit_code": status if status >= 0 else 128 - status, **outcome}
            print("\n" + json.dumps(outcome))  # The program's last line may be unfinished.
    except Exception as error:  # The exit code must still be the program's.
        say(f"there is no summary: {error!r}")
    end_like(status)


def _job_folder() -> str:
    """The same for all ranks, which seldom start in the same second."""
    parts = "otel-gpu-job", f"{mpi.world_id() >> 32:08x}", os.getenv("SLURM_STEP_ID")
    return "-".join(filter(None, parts))


class _Session:
    def __init__(self, output: Path | None) -> None:
        self.id = secrets.token_hex(4)
        self._signals = destinations.signals()
        named = output or settings.OUTPUT.read()
        self.keep = bool(named) or not self._signals
        in_a_job = bool(job.current().world_size)
        default = _job_folder() if in_a_job else time.strftime(f"otel-gpu-%Y%m%d-%H%M%S-{self.id}")
        unkept = os.path.join(tempfile.gettempdir(), f"otel-gpu-{secrets.token_hex(8)}")
        self.folder = Path(named or default if self.keep else unkept).absolute()
        try:
            with private_files():
                self.folder.mkdir(parents=True, exist_ok=self.keep)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise CommandError(
                f"cannot record in {self.folder} ({error.strerror}); give -o a writable folder"
            ) from None
        self._ours_alone = not named and not in_a_job
        self._files = partial(native_files, self.folder, self.id)
        self._ended = threading.Event()

    def follow(self) -> None:
        self._followers = {s: Follower(s, self._files, keep=self.keep) for s in self._signals}
        self._telemetry = threading.Thread(target=self._record_telemetry, daemon=True)
        self._telemetry.start()

    def finish(self, *, as_json: bool) -> dict[str, Any]:
        self._ended.set()
        self._telemetry.join(_TELEMETRY_TIMEOUT)
        deadline = Deadline(_EXIT_TIMEOUT, HEALTHY_PACE)
        for follower in self._followers.values():
            follower.begin_ending(deadline)
        delivered = False not in [follower.wait() for follower in self._followers.values()]
        running = sorted({file.local_pid or 0 for file in self._files() if file.is_growing})

        summary = self._summary(as_json=as_json) if self.keep else None
        if not self.keep and not self._files() and not (self.folder / EXPORTED_MARK).exists():
            say(_NOTHING)
        if running:
            say(f"still running, and recording in {self.folder}: {', '.join(map(str, running))}")
        if self._signals and (running or not delivered):
            say(f"to send the rest: otel-gpu upload {shlex.quote(str(self.folder))}")
        else:
            self.remove_if_unused()
        delivered &= not any(follower.was_overtaken for follower in self._followers.values())
        return {
            "folder": str(self.folder) if self.folder.exists() else None,
            "summary": summary,
            "delivered": delivered if self._signals else None,
            **{signal: asdict(follower.tally) for signal, follower in self._followers.items()},
        }

    def remove_if_unused(self) -> None:
        if not self.keep:
            shutil.rmtree(self.folder, ignore_errors=True)
        elif self._ours_alone:
            with suppress(OSError):
                self.folder.rmdir()

    def _record_telemetry(self) -> None:
        telemetry = NativeTelemetry()
        while not self._ended.wait(2 * _PERIOD):
            telemetry.update(self._files())
        telemetry.update(self._files(), last=True)

    def _summary(self, *, as_json: bool) -> Any:
        with suppress(RecordingError):
            text = report.summary(self.folder, only=self.id, as_json=as_json)
            if as_json:
                return json.loads(text)
            say(f"recorded; for more, run: otel-gpu report {shlex.quote(str(self.folder))}\n{text}")
            return None
        say(_NOTHING)
        return None
