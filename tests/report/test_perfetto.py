import gzip
import json
import random
import re
from collections import Counter, defaultdict

import pytest
from report.recordings import HOSTILE

from otel_gpu.recording.loader import load
from otel_gpu.report import perfetto
from support.otlp import Data

ON_THE_TRACK = "hw.id", "hw.name", "gpu.index", "gpu.stream.id"


class Trace:
    def __init__(self, text):
        self.events = json.loads(text)["traceEvents"]
        self.slices = [event for event in self.events if event["ph"] == "X"]
        named = (event for event in self.events if event["name"] == "thread_name")
        self.threads = {(event["pid"], event["tid"]): event["args"]["name"] for event in named}

    def thread(self, event):
        return re.fullmatch(r"\[(.*)\]", self.threads[event["pid"], event["tid"]])[1]

    def parents(self):
        """Each slice, and the one around it. Perfetto drops one that overlaps and does not nest."""
        stacks = defaultdict(list)
        for event in sorted(self.slices, key=lambda event: (event["ts"], -event["dur"])):
            stack, start = stacks[event["tid"]], round(event["ts"] * 1000)
            end = start + round(event["dur"] * 1000)
            while stack and stack[-1][0] <= start:
                stack.pop()
            assert not stack or end <= stack[-1][0]
            yield event, stack[-1][1] if stack else None
            stack.append((end, event))


@pytest.fixture(scope="module")
def trace(job_report):
    return Trace((job_report[1] / "trace.json").read_text(encoding="utf-8"))


def test_spans_and_streams_have_their_tracks(trace):
    counts = Counter((trace.thread(event), event["name"]) for event in trace.slices)
    assert counts["spans", "step"] == counts["GPU 0 stream 11", "all_reduce"] == 40
    assert (
        counts["GPU 0 stream 9", "memcpy host_to_device"]
        == counts["host calls", "sync stream"]
        == 40
    )
    assert counts["spans", HOSTILE[0]] == 2
    gemms = [event for event in trace.slices if event["name"] == "gemm"]
    assert Counter(event["dur"] for event in gemms) == dict.fromkeys(range(100, 600, 100), 40)
    assert gemms[0]["args"]["gpu.kernel.grid"] == [1024, 1, 1]
    assert {e["args"]["number"] for e in trace.slices if e["name"] == "step"} == set(range(20))


def test_every_span_is_there_as_protobuf_reads_it(trace, job):
    def facts(name, nanoseconds, attributes):
        kept = {key: value for key, value in attributes.items() if key not in ON_THE_TRACK}
        # Whole numbers lose their point in JSON.
        return name, nanoseconds, json.dumps(json.loads(json.dumps(kept), parse_int=float))

    spans = Data.from_recording(job).spans
    slices = (event for event in trace.slices if "args" in event)
    assert Counter(facts(e["name"], round(e["dur"] * 1000), e["args"]) for e in slices) == Counter(
        facts(span.name, span.end - span.start, span.attributes) for span in spans
    )


def test_an_arrow_leads_from_the_launching_span_to_each_operation(trace):
    targets = {event["bind_id"]: event for event in trace.slices if event.get("flow_in")}
    arrows = Counter()
    for event, around in trace.parents():
        if event.get("flow_out"):
            target = targets.pop(event["bind_id"])
            assert event["ts"] <= target["ts"]
            arrows[around["name"] if around else trace.thread(event), target["name"]] += 1
    assert not targets
    assert (arrows["forward", "gemm"], arrows["launches", "warm_up"]) == (200, 2)


def test_an_operation_that_did_not_wait_starts_after_its_arrow(record, folder, tmp_path):
    record("cuda.kernel(start=time.time_ns() - 1000)")
    perfetto.write(load(folder), path := tmp_path / "trace.json")
    launch, kernel = (event for event in Trace(path.read_bytes()).slices if "bind_id" in event)
    assert kernel["args"]["gpu.queue.time"] == 0
    assert launch["ts"] < kernel["ts"]


def test_counter_tracks(trace, job_report):
    assert "Temperature (°C)".encode() in (job_report[1] / "trace.json").read_bytes()
    counters = defaultdict(list)
    for event in trace.events:
        if event["ph"] == "C":
            ((name, value),) = event["args"].items()
            counters[event["name"], name].append(value)
    assert set(counters["GPU 0", "Power (W)"]) == {350.5}
    assert 0 < max(counters["GPU 0", "Busy (%)"]) <= 100


def test_a_counter_track_covers_the_work_before_its_first_reading(trace):
    power = [e["ts"] for e in trace.events if e["pid"] == 1 and "Power (W)" in e.get("args", ())]
    assert power[0] <= min(event["ts"] for event in trace.slices if event["pid"] == 1)


def test_concurrent_spans_and_kernels_nest_or_part(record, folder, tmp_path):
    chance = random.Random(1)
    steps = [(chance.random() / 500, chance.randrange(1, 900)) for _ in range(30)]
    record(f"""
        import asyncio
        async def request(delay, length):
            await asyncio.sleep(delay)
            with span("request"):
                await asyncio.gather(part(delay, length), part(delay / 2, length))
        async def part(delay, length):
            with span("part"):
                cuda.kernel(start=on_device(50)["start"], duration=length * 1000)
                await asyncio.sleep(delay)
        async def main():
            await asyncio.gather(*(request(*step) for step in {steps}))
        asyncio.run(main())
    """)
    perfetto.write(load(folder), path := tmp_path / "trace.json.gz")
    trace = Trace(gzip.decompress(path.read_bytes()))
    nesting = Counter(
        (event["name"], around and around["name"]) for event, around in trace.parents()
    )
    assert nesting["request", None] == nesting["part", "request"] == nesting["part", None] == 30
    assert nesting["kernel", None] == nesting["launch", "part"] == 60
