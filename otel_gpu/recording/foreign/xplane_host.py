"""Finds the launches, the XLA modules and the program's own annotations in an xplane's host."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from otel_gpu.recording.foreign import vocabulary
from otel_gpu.recording.foreign.activity import NONE, Activity, Label
from otel_gpu.recording.foreign.xplane_messages import Plane, times_of

_MODULE = ":XLA GPU module"
_JITTED_CALL = "PjitFunction("
_PYTHON_FRAME = "$"
_LAUNCHES_COMPARED = 64


class _Event(NamedTuple):
    start: int
    end: int
    name: str
    stats: dict[str, Any]


def read_host(plane: Plane, activity: Activity) -> None:
    calls: dict[int, list[_Event]] = defaultdict(list)
    scopes: dict[int, list[_Event]] = defaultdict(list)
    for line in plane.lines:
        for event in line.events:
            if not (name := plane.name_of(event)).startswith(_PYTHON_FRAME):
                stats = plane.stats_of(event)
                kept = calls if "correlation_id" in stats else scopes
                kept[line.id].append(_Event(*times_of(line, event), name, stats))

    by_name: dict[str, list[tuple[int, _Event]]] = defaultdict(list)
    for line_id, events in scopes.items():
        thread = activity.threads[line_id]
        jitted = sorted(event.start for event in events if event.name.startswith(_JITTED_CALL))
        if not jitted:  # With several GPUs, a pool runs the module while the caller waits.
            activity.helpers.add(thread)
        activity.ranges.extend(
            (event.start, event.end, thread, activity.labels[label])
            for event, label in _ranges(events, jitted)
        )
        for event in events:
            by_name[event.name].append((line_id, event))

    for line_id, events in calls.items():
        thread = activity.threads[line_id if line_id in scopes else _twin(line_id, events, by_name)]
        activity.calls.extend(
            (
                call.start,
                call.end,
                call.stats["correlation_id"] or NONE,
                thread,
                vocabulary.kind_of_call(activity, call.name),
            )
            for call in events
        )


def _ranges(events: list[_Event], jitted: list[int]) -> Iterator[tuple[_Event, Label]]:
    """Nothing marks an annotation as the program's. But XLA's own are inside a jitted function's
    call, so those that are around one are the program's."""
    for event in events:
        if isinstance(step := event.stats.get("step_num"), int):
            yield event, Label(event.name, "step", step)
        elif event.name.endswith(_MODULE):
            yield event, Label(event.name.removesuffix(_MODULE))
        elif not event.name.startswith(_JITTED_CALL):
            following = bisect_left(jitted, event.start)
            if following < len(jitted) and jitted[following] < event.end:
                yield event, Label(event.name)


def _twin(line_id: int, calls: list[_Event], by_name: dict[str, list[tuple[int, _Event]]]) -> int:
    """On ROCm a thread has two lines, with unrelated ids: one of its calls, and one of its scopes.

    A launch names its HLO operation, and is made inside a scope of that name. So the twin is the
    one line that has such a scope around more of these launches than any other has.
    """
    launches = [call for call in calls if "hlo_op" in call.stats][:_LAUNCHES_COMPARED]
    votes = Counter(
        other
        for launch in launches
        for other, scope in by_name.get(launch.stats["hlo_op"], [])
        if scope.start <= launch.start < scope.end
    ).most_common(2)
    is_clear = len(votes) == 1 or (len(votes) == 2 and votes[0][1] > votes[1][1])
    return votes[0][0] if is_clear else line_id
