"""Writes unified_memory.json, and the same in ROCm Systems Profiler's text layout."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from otel_gpu.report.unified_memory import TRIGGERS
from otel_gpu.units import printable

_ROW = "{:>9}  {:>10}  {:>10}  {:>10}  {:>10}  {:>10}  {:>20}  {}"
_SIZES = ("Avg Size", "Min Size", "Max Size", "Total Size")
_HEADER = _ROW.format("Count", *_SIZES, "Total Time", "Migration Throughput", "Name")


def write(report: dict[str, Any], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    texts = {
        folder / "unified_memory.txt": "\n".join(_lines(report)),
        folder / "unified_memory.json": json.dumps(report, indent=2),
    }
    for path, text in texts.items():
        path.write_text(f"{text}\n", encoding="utf-8")
    return list(texts)


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"=={','.join(map(str, report['process_ids']))}== Unified Memory profiling result:"
    for device in report["devices"]:
        yield f' Device "{printable(device["device_name"])} ({device["device_id"]})"'
        yield _HEADER
        yield from (_row(way, each) for way, each in device["migrations"].items() if each["count"])
        yield ""
    yield from _summary(report["summary"])
    if report["notes"]:
        yield ""
        yield from (f" Note: {printable(note)}" for note in report["notes"])


def _row(direction: str, bucket: dict[str, float]) -> str:
    sizes = (bucket[f"{name}_size_bytes"] for name in ("avg", "min", "max", "total"))
    return _ROW.format(
        bucket["count"],
        *(_scaled(size, 1024, "B", "KB", "MB", "GB") for size in sizes),
        _scaled(bucket["total_time_ns"], 1000, "ns", "us", "ms", "s"),
        f"{bucket['migration_throughput_gbps']:.2f} GB/s",
        direction.replace("_", " ").title(),
    )


def _summary(summary: dict[str, Any]) -> Iterator[str]:
    if summary["status"] == "unavailable":
        yield " Total Page Faults: unavailable"
        return
    yield f" Total Page Faults: {summary['total_page_faults']}"
    yield f"   On the GPU: {summary['gpu_page_faults']}"
    yield f"   On the CPU: {summary['cpu_page_faults']}"
    yield f" Thrashing Events: {summary['thrashing_events']}"
    if triggers := {key: count for key, count in summary["migration_triggers"].items() if count}:
        yield "\n Migration Triggers:"
        yield from (f"   {TRIGGERS[key] + ':':<16}{count:>10}" for key, count in triggers.items())


def _scaled(amount: float, step: int, smallest: str, *larger: str) -> str:
    for power, unit in reversed(list(enumerate(larger, 1))):
        if amount >= step**power:
            return f"{amount / step**power:.4f}{unit}"
    return f"{amount:.0f}{smallest}"
