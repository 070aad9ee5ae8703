"""A traced process that starts one runtime, and writes what came of it into a file."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

import otel_gpu
from otel_gpu.cli.doctor import runtimes
from otel_gpu.schema import Attribute, Metric


def probe(runtime: runtimes.Runtime) -> dict[str, Any]:
    reader = InMemoryMetricReader()
    otel_gpu.GPUInstrumentor().instrument(
        tracer_provider=TracerProvider(), meter_provider=MeterProvider([reader])
    )
    result: dict[str, Any] = {}
    try:
        result["detail"], result["devices"] = runtime.start()
    except runtimes.AbsentError as error:
        result["absent"] = str(error)
    except Exception as error:
        result["error"] = str(error)
    otel_gpu.flush()

    data: Any = reader.get_metrics_data()
    metrics = {
        metric.name: metric.data.data_points
        for of_resource in (data.resource_metrics if data else ())
        for of_scope in of_resource.scope_metrics
        for metric in of_scope.metrics
    }
    mapped = re.findall(r"/.*", os.fsdecode(Path("/proc/self/maps").read_bytes()))
    return result | {
        "attached": Metric.CAPTURE_TIME in metrics,
        "features": {
            point.attributes[Attribute.FEATURE]: point.attributes[Attribute.STATUS]
            for point in metrics.get(Metric.FEATURE_STATUS, ())
            if point.value
        },
        "libraries": sorted({p for p in mapped if re.search(runtime.libraries, Path(p).name)}),
    }


if __name__ == "__main__":
    name, output = sys.argv[1:]
    (wanted,) = (runtime for runtime in runtimes.ALL if runtime.name == name)
    Path(output).write_text(json.dumps(probe(wanted)))
    sys.stderr.flush()
    os._exit(0)  # With no table of totals.
