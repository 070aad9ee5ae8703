"""The .xplane.pb that JAX's profiler writes. One file is one process, with all its GPUs."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from otel_gpu.recording.foreign import vocabulary
from otel_gpu.recording.foreign.activity import (
    NO_SIZE,
    NONE,
    Activity,
    Kind,
    Operator,
    Size,
    operation,
)
from otel_gpu.recording.foreign.xplane_host import read_host
from otel_gpu.recording.foreign.xplane_messages import Plane, message_class, times_of
from otel_gpu.recording.reader import Note

PROFILER = "jax"
# The tag and length of the first plane, its id unless that is zero, and the start of its name.
_START = re.compile(
    rb"\x0a[\x80-\xff]{0,5}[\x00-\x7f](?:\x08[\x80-\xff]{0,9}[\x00-\x7f])?\x12[\x00-\x7f]"
    rb"(?:/host:|/device:|Task Environment)"
)
_GPU = re.compile(r"/device:GPU:([0-9]+)")
_STREAM = re.compile(r"Stream #([0-9]+)")  # Other lines repeat these events, grouped by module.
_DETAIL = re.compile(r"(\w+):(\S+)")


def recognises(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_START.match(file.read(64)))


def read(path: Path, note: Note) -> Iterator[Activity]:
    activity = Activity()
    try:
        space = message_class("Space").FromString(path.read_bytes())
        activity.host = next(iter(space.hostnames), "")
        for plane in map(Plane, space.planes):
            if gpu := _GPU.fullmatch(plane.name):
                _read_gpu(plane, int(gpu[1]), activity)
            elif plane.name == "/host:CPU":
                read_host(plane, activity)
            # Without this, as from older releases, the lines' own times count from 1970.
            activity.epoch = plane.stats.get("profile_start_time", activity.epoch)
    except DecodeError:
        raise ValueError("it is cut off, or is not protobuf throughout") from None
    yield activity


def _read_gpu(plane: Plane, device: int, activity: Activity) -> None:
    activity.is_amd |= plane.stats.get("device_vendor") == "AMD"
    activity.devices[device] = activity.device(device, str(plane.stats.get("gpu_device_name", "")))
    for line in plane.lines:
        if stream := _STREAM.match(line.name):
            activity.operations.extend(_operations(plane, line, device, int(stream[1]), activity))


def _operations(
    plane: Plane, line: Any, device: int, stream: int, activity: Activity
) -> Iterator[tuple[int, ...]]:
    for event in line.events:
        name, stats = plane.name_of(event), plane.stats_of(event)
        size = 0
        if details := stats.get("memcpy_details") or stats.get("memset_details"):
            found = _details(details)
            size = int(found.get("size") or found.get("num_bytes") or 0)
            kind = vocabulary.copy(vocabulary.direction_in(name), details)
            kind = vocabulary.FILL if "memset_details" in stats else kind
        elif details := stats.get("kernel_details"):
            kind = _kernel(name, details, is_amd=activity.is_amd)
        else:
            continue
        operator = NONE
        if hlo_operation := stats.get("hlo_op"):
            scope = str(stats.get("name", ""))
            operator = activity.operator_names[Operator(str(hlo_operation), scope)]
        yield operation(
            *times_of(line, event),
            activity.kinds[kind],
            device,
            call=stats.get("correlation_id"),
            stream=stream,
            size=size,
            operator=operator,
        )


def _details(text: str) -> dict[str, str]:
    """Of "grid:16,1,1 block:512,1,1"."""
    return dict(_DETAIL.findall(text))


@lru_cache(4096)
def _kernel(name: str, details: str, *, is_amd: bool) -> Kind:
    found = _details(details)
    shared = ("static_shared", "dynamic_shared", "group_mem")
    return Kind(
        name=name.removesuffix(".kd") if is_amd else name,
        grid=_size(found.get("grid")),
        block=_size(found.get("block")),
        registers=int(found.get("regs", 0)),
        shared_memory=sum(int(found.get(key, 0)) for key in shared),
    )


def _size(text: str | None) -> Size:
    if text is None:
        return NO_SIZE
    x, y, z = map(int, text.split(","))
    return x, y, z
