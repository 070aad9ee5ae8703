"""The files that processes with no Python write under one `otel-gpu run`."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otel_gpu.recording.parts import Part, find_parts


class NativeFile(NamedTuple):
    part: Part
    local_pid: int | None

    @property
    def is_growing(self) -> bool:
        return self.local_pid is not None and os.path.exists(f"/proc/{self.local_pid}")


def native_files(folder: Path, run_id: str) -> list[NativeFile]:
    """In the order of their parts."""
    pattern = re.compile(rf"(.*)-(\d+)-\d+-{run_id}-native")
    files = []
    with suppress(OSError):  # The program may have removed the folder.
        for part in find_parts(folder):
            if found := pattern.fullmatch(part.stream.process):
                host, pid = found.groups()
                files.append(NativeFile(part, int(pid) if host == socket.gethostname() else None))
    return files
