"""Has the Python processes that a program starts traced too, such as torchrun's workers.

opentelemetry-instrument reaches a process through a folder in PYTHONPATH, and takes that out while
it loads the instrumentors. Only from 0.63b0 on, which goes with SDK 1.42, does it put it back.
"""

import os
import sys

from otel_gpu import settings


def keep_instrumented() -> None:
    """A `post_instrument` hook. Any earlier, a Python that an instrumentor starts would recurse."""
    if not settings.ENABLED.read() or settings.sdk_disabled():
        return
    from opentelemetry.instrumentation import auto_instrumentation

    from otel_gpu.sdk.internals import RELEASE

    folder = os.path.dirname(os.path.abspath(auto_instrumentation.__file__))
    others = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if RELEASE < (1, 42) and folder in sys.path and folder not in others:
        os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
