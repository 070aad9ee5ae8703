import os
import signal
import subprocess
from contextlib import suppress

import pytest

from support import programs


@pytest.fixture
def start(tmp_path):
    """Starts a command in a process group of its own, which is gone after the test."""
    started = []

    def start(*command, **variables):
        process = subprocess.Popen(
            list(map(str, command)),
            env=programs.environment(**variables),
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
