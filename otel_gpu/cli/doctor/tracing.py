"""Checks a runtime in a process of its own, since a driver may crash or hang."""

import json
import os
import subprocess
import sys
import tempfile

from otel_gpu import settings
from otel_gpu.cli.doctor.check import Check
from otel_gpu.vendors.vendor import Runtime

_TIMEOUT = 60.0


def check(runtime: Runtime) -> list[Check]:
    left_out = (settings.OUTPUT.name, settings.CAPTURE.name, "OTEL_SDK_DISABLED")
    with tempfile.NamedTemporaryFile() as output:
        try:
            process = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.probe", runtime.name, output.name],
                env={name: value for name, value in os.environ.items() if name not in left_out},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            detail = f"it did not start in {_TIMEOUT:g} s"
            return [Check(runtime.name, "broken", detail, "check the driver")]
        if process.returncode:
            last = "".join(process.stderr.splitlines()[-1:])
            detail = f"starting it ended a process with status {process.returncode} {last}"
            return [Check(runtime.name, "broken", detail, "check that it works without otel-gpu")]
        return [Check(**fields) for fields in json.load(output)]
