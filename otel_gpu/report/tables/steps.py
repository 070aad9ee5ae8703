"""What training steps spend their time on, and which steps and requests were slowest."""

from collections import defaultdict

import numpy as np

from otel_gpu import units
from otel_gpu.recording.points import ratio
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.steps import Steps
from otel_gpu.report.steps.causes import explain_each
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.report.tables.collectives import job_of
from otel_gpu.report.tables.devices import PROCESS

_SLOWEST = 20


def steps(analysis: Analysis) -> Table:
    columns = [
        PROCESS,
        Column("steps", "Steps", units.count),
        Column("p50", "p50", units.seconds),
        Column("max", "Max", units.seconds, brief=False),
        Column("compute", "Compute", units.share),
        Column("communication", "Communication", units.share),
        Column("copy", "Copies", units.share),
        Column("idle", "Idle", units.share),
    ]
    rows = [_split(each) for each in analysis.steps if each.parts]
    caption = "Shares of the sampled steps after start-up. Communication is what no kernel hid."
    table = Table("steps", "Training steps", columns, rows, caption)
    return table if analysis.recording.has_all_spans else table.of_kept_spans()


def _split(steps: Steps) -> Record:
    later = slice(steps.warm_up, None)
    whole = float(steps.seconds[later].sum())
    return {
        "process": steps.process.label,
        "steps": len(steps),
        "p50": float(np.median(steps.seconds[later])),
        "max": float(steps.seconds.max()),
        **{part: ratio(float(time[later].sum()), whole) for part, time in steps.parts.items()},
    }


def slowest(analysis: Analysis) -> Table:
    columns = [
        PROCESS,
        Column("name", "Name"),
        Column("number", "Number", units.count),
        Column("start", "Start", for_people=False),
        Column("span_id", "Span id", brief=False),
        Column("seconds", "Took", units.seconds),
        Column("usual", "Usual", units.seconds),
        Column("busy", "GPU busy", units.seconds),
        Column("cause", "Lost the time to"),
    ]
    longest = _one_rank_for_each([(each, at) for each in analysis.steps for at in _longest(each)])
    longest.sort(key=lambda pair: (not pair[0].slow[pair[1]], -pair[0].seconds[pair[1]]))
    del longest[_SLOWEST:]
    causes = {}
    for each in {each for each, _ in longest}:
        slow = [at for other, at in longest if other is each and each.slow[at]]
        for at, cause in zip(slow, explain_each(each, np.array(slow)), strict=True):
            causes[each, at] = cause.phrase
    ids = analysis.recording.spans.application["id"]
    rows: list[Record] = [
        {
            "process": each.process.label,
            "name": each.name,
            "number": int(each.number[at]),
            "start": int(each.start[at]),
            "span_id": f"{int(ids[each.span[at]]) % 2**64:016x}",
            "seconds": float(each.seconds[at]),
            "usual": float(each.usual[at]),
            "busy": float(each.busy[at]),
            "cause": causes.get((each, at)),
        }
        for each, at in longest
    ]
    caption = "After start-up. Those that are far slower than usual come first, with a cause."
    table = Table("slowest", "Slowest steps and requests", columns, rows, caption, most_printed=5)
    return table if analysis.recording.has_all_spans else table.of_kept_spans()


def _longest(steps: Steps) -> list[int]:
    order = np.lexsort((-steps.seconds, ~steps.slow))
    return list(order[order >= steps.warm_up][:_SLOWEST].tolist())


def _one_rank_for_each(chosen: list[tuple[Steps, int]]) -> list[tuple[Steps, int]]:
    """Ranks that wait for each other all have the same long steps. The late one waits least."""
    in_step = {
        steps: (job_of(steps.process), steps.name)
        for steps in {steps for steps, _ in chosen}
        if steps.process.rank is not None and steps.take_turns and steps.communication.any()
    }
    alike: dict[object, list[tuple[Steps, int]]] = defaultdict(list)
    for steps, at in chosen:
        key = (in_step[steps], steps.number[at]) if steps in in_step else (steps, at)
        alike[key].append((steps, at))

    def lateness(pair: tuple[Steps, int]) -> tuple[bool, float]:
        steps, at = pair
        return steps.slow[at], steps.seconds[at] - steps.communication[at]

    return [max(same, key=lateness) for same in alike.values()]
