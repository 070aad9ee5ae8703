"""What the names that several profilers share mean: those of CUDA, HIP and PyTorch."""

import re
from functools import lru_cache

from otel_gpu.recording.foreign.activity import NO_SIZE, NONE, Activity, Kind, Label, Size
from otel_gpu.schema import Direction, OperationType, SpanName

AUTOGRAD = "autograd::engine::evaluate_function: "
FILL = Kind(OperationType.MEMSET)
STEP = "ProfilerStep"

_WAIT = re.compile(r"(?:cuda|cu|hip)(Stream|Event|Device|Ctx|Thread)Synchronize")
_STEP = re.compile(STEP + r"#([0-9]{1,18})")
# PyTorch's own annotations, for what a live trace calls by a phase's name.
_PHASES = {"enumerate(DataLoader)#": SpanName.DATA, "Optimizer.step#": SpanName.OPTIMIZER}
_COPY = re.compile(r"([HDAP])(?:to|2)([HDAP])")


@lru_cache(1024)
def _wait_in(call: str) -> Kind | None:
    if not (found := _WAIT.match(call)):
        return None
    waited = found[1].lower() if found[1] in ("Stream", "Event") else "device"
    return Kind(OperationType.SYNC, f"sync {waited}")


def kind_of_call(activity: Activity, name: str) -> int:
    wait = _wait_in(name)
    return NONE if wait is None else activity.kinds[wait]


def label_of(annotation: str) -> Label:
    if step := _STEP.fullmatch(annotation):
        return Label(STEP, "step", int(step[1]))
    for prefix, phase in _PHASES.items():
        if annotation.startswith(prefix):
            return Label(phase, "phase")
    return Label(annotation)


def direction_in(name: str) -> str:
    """From a name such as "Memcpy HtoD" or "MemcpyH2D". A stands for an array, on the device."""
    if not (found := _COPY.search(name)):
        return Direction.UNKNOWN
    if "P" in found.groups():
        return Direction.PEER_TO_PEER
    if found[1] == "H":
        return Direction.HOST_TO_HOST if found[2] == "H" else Direction.HOST_TO_DEVICE
    return Direction.DEVICE_TO_HOST if found[2] == "H" else Direction.DEVICE_TO_DEVICE


def copy(direction: str, memories: str = "") -> Kind:
    """`memories` has the profiler's words for the two ends, if it has any."""
    pageable = None
    if direction not in (Direction.DEVICE_TO_DEVICE, Direction.PEER_TO_PEER):
        words = memories.lower()
        pageable = True if "pageable" in words else False if "pinned" in words else None
    return Kind(OperationType.MEMCPY, direction=direction, pageable=pageable)


def in_blocks(threads: Size, block: Size) -> Size:
    """ROCm gives a grid in threads."""
    if 0 in block:
        return NO_SIZE
    x, y, z = (-(-total // each) for total, each in zip(threads, block, strict=True))
    return x, y, z
