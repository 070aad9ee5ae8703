"""On a Python that runs without the GIL, otel-gpu stands aside.

Its bridge relies on the GIL, so to import that would switch the GIL on for the whole program.
"""

import sys

from otel_gpu.messages import say

GIL_IS_OFF: bool = not getattr(sys, "_is_gil_enabled", lambda: True)()


def stands_aside() -> bool:
    """If so, it says why."""
    if GIL_IS_OFF:
        say("GPU tracing is off: this Python runs without the GIL; set PYTHON_GIL=1", once="GIL")
    return GIL_IS_OFF
