"""Runs each traced program in a fork of this process, so that the SDK is imported only once.

Importing takes most of a short program's time. Each line of input is a program's path and its
variables, as JSON, and is answered with its exit code.
"""

import gc
import json
import os
import runpy
import signal
import sys

import opentelemetry.exporter.otlp.proto.common.metrics_encoder
import opentelemetry.exporter.otlp.proto.common.trace_encoder
import opentelemetry.sdk._configuration  # noqa: F401
from opentelemetry.instrumentation.auto_instrumentation import initialize

TIMEOUT = 120


def run_and_exit(program: str, variables: dict[str, str]) -> None:
    signal.alarm(TIMEOUT)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Its output must not pass for an answer.
    os.environ.update(variables)
    initialize()  # As under opentelemetry-instrument.
    runpy.run_path(program, run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    gc.freeze()  # Otherwise each fork would copy all of these objects to collect them at its exit.
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            run_and_exit(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
