"""Lets `otel-gpu pause`, `resume` and the window of `run` reach this process."""

import os
from collections.abc import Callable

from otel_gpu import _native


class Steering:
    def __init__(self, hold: Callable[[bool, bool], None]) -> None:
        """`hold` is told whether to pause, and whether there is a new order to resume."""
        self._hold = hold
        self._native = _native.Steering()
        self.time_to_poll = self._native.time_to_poll
        self.close = self._native.close
        os.environ["OTEL_GPU_STEERING"] = self._native.path  # A child starts under our order.
        self.obey()

    def obey(self) -> None:
        self._hold(*self._native.poll())
        self._native.acknowledge()
