"""The files that processes with no Python write under one `otel-gpu run`."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otel_gpu.recording.reader import Signal, recording_files


class NativeFile(NamedTuple):
    path: Path
    signal: Signal
    process: str
    stem: str  # The process and, where the recording is not kept, the part's number.
    is_telemetry: bool  # Which `run` adds.
    local_pid: int | None

    @property
    def is_growing(self) -> bool:
        return self.local_pid is not None and os.path.exists(f"/proc/{self.local_pid}")


def native_files(folder: Path, run_id: str) -> list[NativeFile]:
    """In the order of their parts."""
    pattern = re.compile(rf"(((.*)-(\d+)-\d+-{run_id}-native)(?:\.\d+)?)(\.devices)?\.\w+\.otlp")
    files = []
    with suppress(OSError):  # The program may have removed the folder.
        for signal, path in recording_files(folder):
            if found := pattern.fullmatch(path.name):
                stem, process, host, pid, devices = found.groups()
                local_pid = int(pid) if host == socket.gethostname() else None
                files.append(NativeFile(path, signal, process, stem, bool(devices), local_pid))
    return files
