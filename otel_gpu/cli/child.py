"""The program of `otel-gpu run`, whose signals and end are as they would be without us."""

import ctypes
import os
import queue
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from otel_gpu.lifecycle.signal_state import signals_in

_PASSED_ON = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
_PR_SET_PDEATHSIG = 1
_WITNESS_TIMEOUT = 0.1
_TRACER_HAS_SIGTERM = signal.SIGSTKFLT  # kMark in cpp/lifecycle/default_action.h


class Child:
    """Start it before any thread, and from the main one."""

    def __init__(self, command: list[str]) -> None:
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # Safe in a handler.
        numbers = (signal.Signals[f"SIG{name}"] for name in _PASSED_ON)
        # One that is ignored, as under nohup, must stay so for the program.
        self._handled = [n for n in numbers if signal.getsignal(n) != signal.SIG_IGN]
        for number in (*self._handled, signal.SIGCHLD):
            signal.signal(number, lambda number, _frame: self._signals.put(number))
        prctl = ctypes.CDLL(None).prctl
        self._process = subprocess.Popen(
            command,
            close_fds=False,  # MPI launchers and make hand some down.
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),  # Passes that one on too.
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the program's.
        self._witness = _Witness()

    def wait(self, timeout: float) -> int | None:
        """Passes signals on meanwhile. Once it has ended, the result is as Popen.returncode."""
        with suppress(queue.Empty):
            number = self._signals.get(timeout=timeout)
            if number != signal.SIGCHLD and (self._dies_of(number) or not self._got_it_too(number)):
                self._process.send_signal(number)
        if (status := self._process.poll()) is not None:
            self._witness.dismiss()
            for number in self._handled:
                signal.signal(number, signal.SIG_DFL)
        return status

    def _dies_of(self, number: int) -> bool:
        """Then a second one does no harm, and it need not run on while we ask the witness."""
        pid = self._process.pid
        with suppress(OSError):
            return (
                number == signal.SIGTERM
                and _TRACER_HAS_SIGTERM in signals_in(pid, "SigCgt")
                and "sigtimedwait" not in Path(f"/proc/{pid}/wchan").read_text()
                and number not in signals_in(pid, "SigBlk", "ShdPnd")
            )
        return False

    def _got_it_too(self, number: int) -> bool:
        """A terminal, Slurm or `kill -- -GROUP` signals us all, and a second Ctrl-C means more."""
        witnessed = self._witness.died_of(number)
        if self._witness.is_gone():
            self._witness = _Witness()
        return witnessed and os.getpgid(self._process.pid) == os.getpgrp()


class _Witness:
    """An idle process beside the program: a signal that ends it was not sent to us alone."""

    def __init__(self) -> None:
        self._process = None
        if cat := shutil.which("cat", path=os.defpath):
            self._process = subprocess.Popen(
                [cat], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env={}
            )

    def died_of(self, number: int) -> bool:
        with suppress(subprocess.TimeoutExpired):
            return self._process is not None and self._process.wait(_WITNESS_TIMEOUT) == -number
        return False

    def is_gone(self) -> bool:
        return self._process is not None and self._process.returncode is not None

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def end_like(status: int) -> NoReturn:
    """Ends this process as the program ended, waiting for no thread that is still sending."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)  # A container's first process gets here.
