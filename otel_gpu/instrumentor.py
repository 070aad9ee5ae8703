"""The public API."""

from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from otel_gpu.lifecycle.run import Run

_run: Run | None = None


class GPUInstrumentor(BaseInstrumentor):
    """Traces this process's GPU work.

    `instrument()` takes `tracer_provider` and `meter_provider`, by default the global ones.
    """

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **kwargs: Any) -> None:
        global _run
        _run = Run(kwargs.get("tracer_provider"), kwargs.get("meter_provider"))

    def _uninstrument(self, **kwargs: Any) -> None:
        global _run
        if _run is not None:
            _run.close()
            _run = None


def flush(timeout: float = 10.0) -> bool:
    """Exports the GPU work launched so far, waiting up to `timeout` seconds for it to finish.

    Returns whether all of it finished and was delivered.
    """
    return _run is None or _run.flush(timeout)


def pause() -> None:
    """Stops capturing. What was launched before is still reported."""
    if _run is not None:
        _run.set_paused(True)


def resume() -> None:
    """Captures again after `pause()`."""
    if _run is not None:
        _run.set_paused(False)
