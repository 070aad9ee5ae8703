"""An OpenTelemetry distribution for GPUs."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_gpu.instrumentor import GPUInstrumentor, flush, pause, resume
    from otel_gpu.recording.reader import RecordingError
    from otel_gpu.report.reading import read

# The launcher puts the working directory first, and a checkout there lacks the compiled module.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"
__all__ = ["GPUInstrumentor", "RecordingError", "flush", "pause", "read", "resume"]
_MODULES = {"RecordingError": "otel_gpu.recording.reader", "read": "otel_gpu.report.reading"}


def __getattr__(name: str) -> object:
    # opentelemetry-instrument imports this package in every program, also without --gpu.
    if name in __all__:
        return getattr(import_module(_MODULES.get(name, "otel_gpu.instrumentor")), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
