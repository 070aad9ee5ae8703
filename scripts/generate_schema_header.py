"""Writes the C++ form of otel_gpu/schema.py. CMake runs it whenever either file has changed.

Usage: generate_schema_header.py HEADER
"""

import json
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SCHEMA = runpy.run_path(str(Path(__file__).parents[1] / "otel_gpu/schema.py"))

# These classes become enums of the same name, each with an array of its texts under this name.
ENUMS = {
    "OperationType": "kOperationTypes",
    "Direction": "kDirections",
    "Trigger": "kTriggers",
    "Fault": "kFaults",
    "CollectiveKind": "kCollectiveKinds",
    "Stall": "kStalls",
    "Loss": "kLossReasons",
    "RecordingLoss": "kRecordingLosses",
}
# These become namespaces of constants: Attribute.DEVICE_ID is attribute::kDeviceId.
NAMESPACES = {
    "SpanName": ("span_name", "std::string_view"),
    "ResourceAttribute": ("resource_attribute", "const char*"),
    "Attribute": ("attribute", "std::string_view"),
    "Metric": ("metric", "Metric"),
    "TelemetryMetric": ("telemetry_metric", "std::string_view"),
    "HostMemory": ("host_memory", "std::string_view"),
    "KernelCategory": ("kernel_category", "std::string_view"),
    "CollectiveLibrary": ("collective_library", "std::string_view"),
    "Overlap": ("overlap", "std::string_view"),
    "DefaultCounter": ("counters", "const char*"),
    "Feature": ("feature", "std::string_view"),
    "FeatureStatus": ("feature_status", "std::string_view"),
}

OPENING = """\
// Generated from otel_gpu/schema.py, which is the file to edit.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace otel_gpu {

struct Metric {
  std::string_view name;
  std::string_view unit;
  std::string_view description;
};
"""


def constants(scope: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in scope.items() if name.isupper()}


def definition(type_: str, name: str, value: Any) -> str:
    fields = (value, value.unit, value.description) if type_ == "Metric" else (value,)
    camel_case = name.title().replace("_", "")
    return f"inline constexpr {type_} k{camel_case}{{{', '.join(map(json.dumps, fields))}}};"


def lines() -> Iterator[str]:
    yield OPENING
    for name, value in constants(SCHEMA).items():
        yield definition(
            "std::uint32_t" if isinstance(value, int) else "std::string_view", name, value
        )
    for class_name, array in ENUMS.items():
        members = constants(vars(SCHEMA[class_name]))
        texts = ", ".join(map(json.dumps, members.values()))
        yield f"\nenum class {class_name} : std::uint8_t {{ {', '.join(members).lower()} }};"
        yield f"inline constexpr auto {array} = std::to_array<std::string_view>({{{texts}}});"
    for class_name, (namespace, type_) in NAMESPACES.items():
        yield f"\nnamespace {namespace} {{"
        for name, value in constants(vars(SCHEMA[class_name])).items():
            yield definition(type_, name, value)
        yield f"}}  // namespace {namespace}"
    yield "\n}  // namespace otel_gpu\n"


if __name__ == "__main__":
    header, text = Path(sys.argv[1]), "\n".join(lines())
    # Nearly every source includes it, so writing the same text again would rebuild them all.
    if not header.exists() or header.read_text() != text:
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(text)
