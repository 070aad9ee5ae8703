"""A traced process that starts one runtime, and writes the checks that come of it into a file."""

import json
import os
import posix
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

import otel_gpu
from otel_gpu import vendors
from otel_gpu.cli.doctor import runtimes
from otel_gpu.cli.doctor.check import Check
from otel_gpu.cli.doctor.features import OPT_IN, is_asked_for
from otel_gpu.messages import SetupError
from otel_gpu.schema import Attribute, Feature, FeatureStatus, Metric
from otel_gpu.vendors.vendor import AbsentError, Runtime

_FEATURE_FIXES = {
    Feature.UNIFIED_MEMORY: (
        "this driver or device reports no page faults; see docs/unified-memory.md"
    ),
    Feature.XNACK: "set HSA_XNACK=1 for pages to move on demand",
}


def probe(runtime: Runtime) -> list[Check]:
    reader = InMemoryMetricReader()
    otel_gpu.GPUInstrumentor().instrument(
        tracer_provider=TracerProvider(), meter_provider=MeterProvider([reader])
    )
    try:
        description, devices = runtime.start()
    except AbsentError as error:
        return [Check(runtime.name, "absent", error.cause, error.fix)]
    except Exception as error:
        failure = error if isinstance(error, SetupError) else SetupError(str(error))
        return [Check(runtime.name, "broken", failure.cause, failure.fix, (), _libraries(runtime))]
    otel_gpu.flush()

    points = _points_by_metric(reader)
    found = devices, _libraries(runtime)
    if problem := vendors.problems().get(runtime.name):
        return [Check(runtime.name, "broken", problem.cause, problem.fix, *found)]
    if runtime.attaches and Metric.CAPTURE_TIME not in points:
        detail = "it started, but did not load the tracer"
        return [Check(runtime.name, "broken", detail, runtime.fix_if_silent, *found)]
    features = {
        point.attributes[Attribute.FEATURE]: point.attributes[Attribute.STATUS]
        for point in points.get(Metric.FEATURE_STATUS, ())
        if point.value
    }
    return [
        Check(runtime.name, "on", description, "", *found),
        *(_feature(*feature) for feature in features.items()),
    ]


def _points_by_metric(reader: InMemoryMetricReader) -> dict[str, Any]:
    data: Any = reader.get_metrics_data()
    return {
        metric.name: metric.data.data_points
        for of_resource in (data.resource_metrics if data else ())
        for of_scope in of_resource.scope_metrics
        for metric in of_scope.metrics
    }


def _libraries(runtime: Runtime) -> list[str]:
    mapped = re.findall(r"/.*", os.fsdecode(Path("/proc/self/maps").read_bytes()))
    return sorted({path for path in mapped if re.search(runtime.libraries, Path(path).name)})


def _feature(feature: str, status: str) -> Check:
    name = "  " + feature.replace("_", " ")
    if status == FeatureStatus.ON:
        return Check(name, "on", "the driver accepts it")
    if not is_asked_for(feature):
        return Check(name, "off", status, _FEATURE_FIXES.get(feature, ""))
    problem = vendors.problems().get(OPT_IN[feature], SetupError(status))
    return Check(name, "broken", problem.cause, problem.fix)


if __name__ == "__main__":
    wanted_name, output = sys.argv[1:]
    (wanted,) = (runtime for runtime in runtimes.ALL if runtime.name == wanted_name)
    Path(output).write_text(json.dumps(list(map(asdict, probe(wanted)))))
    sys.stderr.flush()
    posix._exit(0)  # With no table of totals, which os._exit would print.
