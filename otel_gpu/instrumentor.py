"""The public API."""

from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from otel_gpu.sdk import free_threading, global_providers

if not free_threading.GIL_IS_OFF:
    from otel_gpu.lifecycle.run import Run

_run: "Run | None" = None


class GPUInstrumentor(BaseInstrumentor):
    """Traces this process's GPU work.

    `instrument()` takes `tracer_provider` and `meter_provider`, by default the global ones.
    """

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def instrument(self, **kwargs: Any) -> None:
        providers = kwargs.get("tracer_provider"), kwargs.get("meter_provider")
        if _run is not None and providers != (None, None):  # The launcher came first.
            _run.use_providers(*providers)
        else:
            super().instrument(**kwargs)

    def _instrument(self, **kwargs: Any) -> None:
        global _run
        if free_threading.stands_aside():
            return
        _run = Run(kwargs.get("tracer_provider"), kwargs.get("meter_provider"))
        if kwargs.get("tracer_provider") is None:
            global_providers.TRACER.listen(_start_again_if_stopped)

    def _uninstrument(self, **kwargs: Any) -> None:
        global _run
        global_providers.TRACER.stop_listening(_start_again_if_stopped)
        if _run is not None:
            _run.close()
            _run = None


def _start_again_if_stopped() -> None:
    """Some programs shut down whichever provider they find, before they set their own."""
    global _run
    if _run is not None and _run.is_stopped:
        _run.close()
        _run = Run(None, None)


def flush(timeout: float = 10.0) -> bool:
    """Exports the GPU work launched so far, waiting up to `timeout` seconds for it to finish.

    Returns whether all of it finished and was delivered. With no exporter or recording, it is not.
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
