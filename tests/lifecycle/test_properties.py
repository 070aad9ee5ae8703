"""Random programs, checked against a plain model of what they launched.

These two go the whole way, from threads to encoded bytes. tests/unit tries every budget.
"""

import json
import random
from collections import Counter, defaultdict

import pytest

from support.fake_cuda import KERNEL, MEMCPY, MEMSET

PROGRAM = """
    import json, otel_gpu
    origin = time.time_ns() + 10**9  # Ahead of every launch, as on a device with a long queue.
    def run(node):
        with span(node["name"]):
            for step in node["steps"]:
                if isinstance(step, dict):
                    run(step)
                else:
                    cuda.launch(*(
                        cuda.operation(**{**fields, "start": origin + fields["start"]})
                        for fields in step
                    ))
    roots = json.load(open("plan.json"))
    cuda.cupti().fake_stall_flushes(True)
    cuda.on_threads(len(roots), lambda index: run(roots[index]))()
    cuda.cupti().fake_stall_flushes(False)
    assert otel_gpu.flush(60)
"""


class Plan:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # Lengths on both sides of a one-byte varint, and characters of every width.
        self.names = [
            f"k{index}" + "".join(self.random.choices("aé€😀", k=self.random.randrange(30)))
            for index in range(self.random.randint(1, 40))
        ]
        self.launched = defaultdict(list)  # By span and device.
        self.roots = [self.span(f"s{index}", depth=0) for index in range(6)]

    def span(self, name, depth):
        steps = [
            self.span(f"{name}.{index}", depth + 1)
            if depth < 3 and self.random.random() < 0.04
            else self.launch(name)
            for index in range(self.random.randrange(60))
        ]
        return {"name": name, "steps": steps}

    def launch(self, span):
        nodes = self.random.choice([1, 1, 1, 7])
        return [self.operation(span, graph=int(nodes > 1)) for _ in range(nodes)]

    def operation(self, span, graph):
        pick = self.random
        kind = pick.choice([KERNEL, KERNEL, MEMCPY, MEMSET])
        operation = {
            "name": pick.choice(self.names) if kind == KERNEL else None,
            "kind": kind,
            "start": pick.randrange(20_000_000),
            "duration": pick.getrandbits(pick.randrange(20)),
            "bytes": 0 if kind == KERNEL else pick.getrandbits(pick.randrange(48)),
            "copy_kind": 1,
            "device": pick.randrange(2),
            "stream": pick.getrandbits(pick.randrange(33)),
            "graph": graph,
        }
        self.launched[span, operation["device"]].append(operation)
        return operation


def union(operations):
    covered = reached = 0
    for start, duration in sorted((op["start"], op["duration"]) for op in operations):
        covered += max(start + duration - max(start, reached), 0)
        reached = max(reached, start + duration)
    return covered


def nanoseconds(seconds):
    return round(seconds * 1e9)


def summary(operations):
    return (
        len(operations),
        sum(op["kind"] == KERNEL for op in operations),
        sum(op["bytes"] for op in operations if op["kind"] == MEMCPY),
        sum(op["duration"] for op in operations),
        union(operations),
    )


def identity(operation):
    name = {MEMCPY: "memcpy host_to_device", MEMSET: "memset"}.get(operation["kind"])
    return name or operation["name"], operation["duration"], operation["stream"], operation["bytes"]


@pytest.mark.parametrize(("seed", "budget"), [(0, 0), (4, 20)])
def test_totals_budget_and_encoding(on_fake_cuda, tmp_path, seed, budget):
    plan = Plan(seed)
    (tmp_path / "plan.json").write_text(json.dumps(plan.roots))
    got = on_fake_cuda(PROGRAM, OTEL_GPU_MAX_SPANS_PER_TRACE=str(budget))
    assert (got.stderr, got.dropped) == ("", {})

    works = {(got.parent(work).name, work["gpu.index"]): work for work in got.named("gpu.work")}
    assert len(got.named("gpu.work")) == len(works) == len(plan.launched)
    for key, operations in plan.launched.items():
        work, children = works[key], got.children(works[key])
        assert summary(operations) == (
            work.count,
            work["gpu.kernel.count"],
            work["gpu.transfer.size"],
            nanoseconds(work["gpu.operation.time"]),
            nanoseconds(work["gpu.busy.time"]),
        )
        assert all(work.start <= child.start <= child.end <= work.end for child in children)
        singles = Counter(
            (
                child.name,
                child.end - child.start,
                child["gpu.stream.id"],
                child.attributes.get(
                    "gpu.transfer.size", child.attributes.get("gpu.memory.size", 0)
                ),
            )
            for child in children
            if "gpu.operation.count" not in child.attributes
        )
        expected = Counter(map(identity, operations))
        assert singles <= expected if budget else singles == expected
        if singles.total() < len(children):  # Roll-ups account for all the rest.
            assert sum(child.count for child in children) == work.count

    if budget:
        assert max(Counter(span.trace for span in got.operations).values()) <= budget
    everything = [op for operations in plan.launched.values() for op in operations]
    _, kernels, copied, _, _ = summary(everything)
    assert (got.total("gpu.kernel.launches"), got.total("gpu.transfer.size")) == (kernels, copied)
    assert nanoseconds(got.total("gpu.busy.time")) == sum(
        union(op for op in everything if op["device"] == device) for device in range(2)
    )
    for request in [*got.traces, *got.metrics]:  # The reference parser knew every field.
        size = request.ByteSize()
        request.DiscardUnknownFields()
        assert request.ByteSize() == size
