"""What runs in each Python process under opentelemetry-instrument.

This is a `pre_instrument` hook, not a distro or a configurator: only one of those can win, and the
user may have chosen theirs.
"""

import atexit
import os
import sys

from otel_gpu import settings
from otel_gpu.messages import say
from otel_gpu.sdk import free_threading


def start() -> None:
    if settings.sdk_disabled():
        return
    if not settings.ENABLED.read():
        if os.getenv(settings.OUTPUT.name) and not os.getenv(settings.ENABLED.name):
            atexit.register(_explain_missing_recording)
        return
    if free_threading.stands_aside():
        return
    try:
        from otel_gpu.instrumentor import GPUInstrumentor
        from otel_gpu.launch import early_imports, sdk_setup

        sdk_setup.ensure_sdk()
        GPUInstrumentor().instrument(skip_dep_check=True)
        early_imports.follow_patches_of_ssl()
    except Exception as error:  # It would stop every later instrumentor.
        say(f"GPU tracing is off: {error!r}")


def _explain_missing_recording() -> None:
    """At exit, since until then the program may start tracing itself."""
    if "otel_gpu.instrumentor" not in sys.modules:
        say("nothing was recorded: OTEL_GPU_OUTPUT also needs --gpu, or OTEL_GPU=true")


def start_under_run() -> None:
    """Does for a Python process under `otel-gpu run` what opentelemetry-instrument would."""
    if "opentelemetry.instrumentation.auto_instrumentation" in sys.modules:
        return  # Its own sitecustomize has.
    if free_threading.GIL_IS_OFF:
        return  # It is traced as C++ would be, and the tracer says so.
    from opentelemetry.instrumentation.auto_instrumentation import initialize

    from otel_gpu import _native
    from otel_gpu.launch import only_recording

    only_recording.tell_other_distro()

    # The command may be another installation's, and the vendors must load this one's tracer.
    ours = os.path.abspath(os.fsdecode(_native.library_path()))
    theirs = os.environ.get("OTEL_GPU_RUN_LIBRARY") or ours
    os.environ.update(
        {name: value.replace(theirs, ours) for name, value in os.environ.items() if theirs in value}
    )

    # Or a Python that an instrumentor starts would start another, and so on.
    python_path = os.environ.get("PYTHONPATH", "")
    startup = os.path.join("otel_gpu", "launch", "startup")
    others = (folder for folder in python_path.split(os.pathsep) if not folder.endswith(startup))
    os.environ["PYTHONPATH"] = os.pathsep.join(others)
    try:
        initialize()
    finally:
        os.environ["PYTHONPATH"] = python_path
