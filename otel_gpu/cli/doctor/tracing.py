"""Checks a runtime in a process of its own, since a driver may crash or hang."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from otel_gpu import settings
from otel_gpu.cli.doctor.check import Check
from otel_gpu.cli.doctor.runtimes import Runtime, is_asked_for
from otel_gpu.schema import Feature, FeatureStatus

_TIMEOUT = 60.0
_FEATURE_FIXES = {
    Feature.UNIFIED_MEMORY: (
        "this driver or device reports no page faults; see docs/unified-memory.md"
    ),
    Feature.XNACK: "set HSA_XNACK=1 for pages to move on demand",
}


def check(runtime: Runtime) -> list[Check]:
    result, said = _probe(runtime)
    found = {key: result.get(key, ()) for key in ("devices", "libraries")}
    if "absent" in result:
        return [Check(runtime.name, "absent", *_cause_and_fix(result["absent"]))]
    # The others concern a feature or a setting, and have checks of their own.
    refusals = [line for line in said if re.match(rf"{runtime.name}\b.* not traced", line)]
    if problem := result.get("error") or next(iter(refusals), None):
        return [Check(runtime.name, "broken", *_cause_and_fix(problem), **found)]
    if runtime.attaches and not result["attached"]:
        detail = "it started, but did not load the tracer"
        return [Check(runtime.name, "broken", detail, runtime.if_silent, **found)]
    return [Check(runtime.name, "on", result["detail"], **found), *_features(result, said)]


def _probe(runtime: Runtime) -> tuple[dict[str, Any], list[str]]:
    """Returns its result, and the tracer's messages."""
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
            return {"error": f"it did not start in {_TIMEOUT:g} s; check the driver"}, []
        if process.returncode:
            last = "".join(process.stderr.splitlines()[-1:]).replace(";", ",")
            ending = f"starting it ended a process with status {process.returncode} {last}"
            return {"error": f"{ending}; check that it works without otel-gpu"}, []
        return json.load(output), re.findall(r"^otel-gpu: (.*)", process.stderr, re.MULTILINE)


def _features(result: dict[str, Any], said: list[str]) -> Iterator[Check]:
    for feature, status in result["features"].items():
        name = "  " + feature.replace("_", " ")
        if status == FeatureStatus.ON:
            yield Check(name, "on", "the driver accepts it")
        elif is_asked_for(feature):
            why = next((line for line in said if feature.rstrip("s") in line), status)
            yield Check(name, "broken", *_cause_and_fix(why))
        else:
            yield Check(name, "off", status, _FEATURE_FIXES.get(feature, ""))


def _cause_and_fix(message: str) -> tuple[str, str]:
    cause, _, fix = message.partition("; ")
    return cause, fix
