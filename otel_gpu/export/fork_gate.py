"""Keeps forks and gRPC calls apart: a child that is forked during a call may crash inside gRPC."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from otel_gpu import threads

T = TypeVar("T")

_STALLED_AFTER = 1.0  # A fork waits for a younger call, and cancels an older one.
# Forks come in bursts, as a data loader's do, and calls wait for a burst to end.
_BURST_GAP = 0.1
_LONGEST_BURST = 2.0


@dataclass
class _Call:
    started: float
    cancel: Callable[[], None]
    cancelled: bool = False


class _Gate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threads.Condition()
        self._calls: dict[int, _Call] = {}  # By thread.
        self._forks = 0
        self._forked = float("-inf")

    def between_forks(self, make_call: Callable[[], T], cancel: Callable[[], None]) -> T:
        """Makes the call, and again if a fork had to end it with `cancel`."""
        while True:
            call = self._enter(cancel)
            try:
                return make_call()
            except Exception:
                if not call.cancelled:
                    raise
            finally:
                with self._changed:
                    self._calls.pop(threads.get_ident(), None)
                    self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            latest = max((call.started for call in self._others()), default=0.0)
            self._await_calls(latest + _STALLED_AFTER - time.monotonic())
            stalled = self._others()
        for call in stalled:
            call.cancelled = True
            call.cancel()
        with self._changed:
            self._await_calls(_STALLED_AFTER)

    def after_fork(self) -> None:
        with self._changed:
            self._forks -= 1
            self._forked = time.monotonic()
            self._changed.notify_all()

    def _enter(self, cancel: Callable[[], None]) -> _Call:
        deadline = time.monotonic() + _LONGEST_BURST
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._forks <= 0)
                pause = min(self._forked + _BURST_GAP, deadline) - time.monotonic()
                if pause <= 0:
                    break
                self._changed.wait(pause)
            self._calls[threads.get_ident()] = call = _Call(time.monotonic(), cancel)
            return call

    def _others(self) -> list[_Call]:
        """A signal handler may fork in the middle of its own thread's call."""
        return [call for thread, call in self._calls.items() if thread != threads.get_ident()]

    def _await_calls(self, timeout: float) -> None:
        self._changed.wait_for(lambda: not self._others(), timeout)


_gate = _Gate()
between_forks = _gate.between_forks
os.register_at_fork(
    before=_gate.before_fork, after_in_parent=_gate.after_fork, after_in_child=_gate.reset
)
