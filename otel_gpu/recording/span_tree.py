"""GPU work by application span, from gpu.work totals. Spans with the same path are one node."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from otel_gpu.recording.reader import Note
from otel_gpu.recording.spans import WORK_TOTALS, Rows, Spans, groups

DEEPEST = 64
FEWEST_REPEATS = 5  # A span with fewer calls may be a whole job, around its requests or steps.
_MOST_NODES = 10_000  # Reached where span names hold ids.
NO_SPAN, NOT_RECORDED = "(no span)", "(span not in the recording)"


@dataclass
class Node:
    path: tuple[str, ...]
    own: dict[str, float]  # The totals of what these spans launched themselves.
    total: dict[str, float]  # With their descendants'.
    calls: int | None = None
    gpu_calls: int | None = None  # Those with GPU work. One that is outside the window has none.
    wall: float | None = None
    median: float | None = None
    p99: float | None = None
    # Of the calls with GPU work, those whose first work may have been removed, and their GPU time.
    cut_calls: int = 0
    cut_time: float = 0.0

    @property
    def name(self) -> str:
        return " > ".join(self.path)


def build_tree(spans: Spans, kept_from: list[int], note: Note) -> list[Node]:
    """Parents first, and siblings by their GPU time. Trees with no GPU work are left out.

    `kept_from` has the time for each process before which its spans were removed, or zero.
    """
    application, work = spans.application, spans.work
    parent_of = spans.parents
    node_of, levels = _paths(application, parent_of, len(spans.texts))
    parents, names, roots = (np.concatenate(column) for column in zip(*levels, strict=True))
    launchers = spans.launchers
    owners = np.append(node_of, -1)[launchers]
    owned = owners >= 0
    own = {
        key: np.bincount(owners[owned], np.nan_to_num(work[key][owned]), len(parents)).astype(float)
        for key in WORK_TOTALS
    }
    total = {
        key: _with_descendants(values, [level[0] for level in levels])
        for key, values in own.items()
    }

    kept = np.flatnonzero(total["operations"][roots] > 0)
    if len(kept) > _MOST_NODES:
        note(f"of {len(kept):,} span paths, the {_MOST_NODES:,} with most GPU time are listed")
        kept = np.sort(kept[np.argsort(-total["time"][kept], kind="stable")[:_MOST_NODES]])
    nodes: dict[int, Node] = {}
    children: dict[int, list[int]] = defaultdict(list)
    for at, parent in zip(kept.tolist(), parents[kept].tolist(), strict=True):
        path = (*(nodes[parent].path if parent >= 0 else ()), spans.texts[names[at]])
        nodes[at] = Node(path, _cells(own, at), _cells(total, at))
        children[parent].append(at)
    _add_calls(nodes, node_of, application, with_ancestors(launchers, parent_of))
    cut = application["start"] < np.array(kept_from)[application["process"]]
    if cut.any():
        times = _time_under_each(launchers, np.nan_to_num(work["time"]), parent_of)
        for at in np.flatnonzero(cut & with_ancestors(launchers, parent_of)).tolist():
            if node := nodes.get(node_of[at]):
                node.cut_calls += 1
                node.cut_time += float(times[at])
    unattributed = work["parent"] == 0
    for at, name, mask in (-2, NO_SPAN, unattributed), (-3, NOT_RECORDED, ~owned & ~unattributed):
        if mask.any():
            totals = {key: float(np.nansum(work[key][mask])) for key in WORK_TOTALS}
            nodes[at] = Node((name,), totals, totals)
            children[-1].append(at)

    def below(parent: int) -> list[Node]:
        ordered = sorted(children[parent], key=lambda at: -nodes[at].total["time"])
        return [node for at in ordered for node in (nodes[at], *below(at))]

    return below(-1)


def _paths(
    application: Rows, parent_of: Rows, name_count: int
) -> tuple[Rows, list[tuple[Rows, Rows, Rows]]]:
    """Each span's node, and for each depth its nodes' parents, names and roots."""
    node_of = np.full(len(application) + 1, -1)  # The last stands for no parent.
    levels: list[tuple[Rows, Rows, Rows]] = []
    at, first = np.flatnonzero(parent_of < 0), 0
    waiting = np.flatnonzero(parent_of >= 0)
    while not levels or (len(at) and len(levels) < DEEPEST):
        keys = (node_of[parent_of[at]] + 1) * name_count + application["name"][at]
        distinct, nodes = np.unique(keys, return_inverse=True)
        parents, names = distinct // name_count - 1, distinct % name_count
        above = levels[-1][2] if levels else None
        roots = np.arange(len(names)) if above is None else above[parents - first + len(above)]
        levels.append((parents, names, roots))
        node_of[at] = first + nodes
        first += len(names)
        ready = node_of[parent_of[waiting]] >= 0
        at, waiting = waiting[ready], waiting[~ready]
    return node_of[:-1], levels


def _with_descendants(own: Rows, parents_by_depth: list[Rows]) -> Rows:
    total, end = own.copy(), len(own)
    for parents in reversed(parents_by_depth[1:]):
        np.add.at(total, parents, total[end - len(parents) : end].copy())
        end -= len(parents)
    return total


def with_ancestors(places: Rows, parent_of: Rows) -> Rows:
    """Whether each span is at one of `places`, or above one."""
    marked = np.zeros(len(parent_of) + 1, bool)
    marked[-1] = True  # It stands for no parent.
    while len(places := places[~marked[places]]):
        marked[places] = True
        places = parent_of[places]
    return marked[:-1]


def _time_under_each(launchers: Rows, times: Rows, parent_of: Rows) -> Rows:
    """For each span, the time of the work that it or its descendants launched."""
    under = np.zeros(len(parent_of))
    for _ in range(DEEPEST):
        launchers, times = launchers[launchers >= 0], times[launchers >= 0]
        np.add.at(under, launchers, times)
        launchers = parent_of[launchers]
    return under


def _cells(columns: dict[str, Rows], at: int) -> dict[str, float]:
    return {key: float(column[at]) for key, column in columns.items()}


def _add_calls(nodes: dict[int, Node], node_of: Rows, application: Rows, with_work: Rows) -> None:
    listed = np.isin(node_of, list(nodes))
    seconds = (application["end"] - application["start"])[listed] / 1e9
    with_work = with_work[listed]
    for at, places in groups(node_of[listed]):
        node, walls = nodes[at], np.sort(seconds[places])
        node.calls, node.wall = len(walls), float(walls.sum())
        node.gpu_calls = int(np.count_nonzero(with_work[places]))
        node.median, node.p99 = (float(walls[(len(walls) * n - 1) // 100]) for n in (50, 99))
