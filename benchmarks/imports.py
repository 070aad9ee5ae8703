"""Times the reading of a large Kineto trace, beside HolisticTraceAnalysis's loading of it.

    python benchmarks/imports.py TRACE.json.gz --megabytes 400 --hta /path/to/its/python
    python benchmarks/imports.py TRACE.json.gz --megabytes 2000

The large trace is a real one, repeated with later times and further ids. Each reader runs in a
process of its own. Its CPU time includes its imports, and for otel-gpu also loading the recording
as `report` does.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

OURS = """
import sys, tempfile
from pathlib import Path
from otel_gpu.recording import foreign, loader
with tempfile.TemporaryDirectory() as folder:
    foreign.convert(Path(sys.argv[1]), Path(folder), lambda note: None)
    (process,) = loader.load(Path(folder)).processes
counts = process.by("gpu.operation.duration", "gpu.operation.type")
print(counts["kernel",].count + counts["collective",].count)
"""
THEIRS = """
import os, sys
from hta.trace_analysis import TraceAnalysis
trace = TraceAnalysis(trace_dir=os.path.dirname(sys.argv[1]), include_last_profiler_step=True).t
(events,) = trace.traces.values()
print((events["cat"] == trace.symbol_table.get_sym_id_map()["kernel"]).sum())
"""
IDS = "correlation", "External id"


def enlarge(source: Path, target: Path, size: int) -> int:
    """Returns how many kernels it has."""
    trace = json.loads(gzip.decompress(source.read_bytes()))
    events = trace.pop("traceEvents")
    timed = [event for event in events if event["ph"] == "X" and event.get("cat") != "Trace"]
    first = min(event["ts"] for event in timed)
    period = round(max(event["ts"] + event["dur"] for event in timed) - first) + 1000
    ids = 1 + max(event.get("args", {}).get(key, 0) for event in timed for key in IDS)
    steps = [event for event in timed if event["name"].startswith("ProfilerStep#")]
    step_count = len({event["name"] for event in steps})
    repeated = [event for event in events if event["ph"] in "Xsf" and event.get("cat") != "Trace"]
    copies = 0
    with target.open("w") as file:
        file.write(json.dumps(trace)[:-1] + ', "traceEvents": [\n')
        file.write(",\n".join(json.dumps(event) for event in events if event["ph"] == "M"))
        while file.tell() < size:
            file.write("".join(f",\n{json.dumps(event)}" for event in repeated))
            copies += 1
            for event in repeated:
                event["ts"] = round(event["ts"] + period, 3)
                for holder, key in (event, "id"), *((event.get("args", {}), key) for key in IDS):
                    if holder.get(key):
                        holder[key] += ids
            for step in steps:
                step["name"] = f"ProfilerStep#{int(step['name'].partition('#')[2]) + step_count}"
        file.write("\n]}\n")
    return copies * sum(event.get("cat") == "kernel" for event in repeated)


def measure(name: str, python: str, program: str, trace: Path) -> float:
    with subprocess.Popen([python, "-c", program, trace], stdout=subprocess.PIPE) as child:
        assert child.stdout
        printed = child.stdout.read().split()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * 1024 / 1e6
    print(f"{name}: {seconds:.1f} s of CPU, {peak:,.0f} MB at most, {int(printed[-1]):,} kernels")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trace", type=Path, help="a gzipped Kineto trace")
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--hta", help="a Python that has HolisticTraceAnalysis")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "trace.json")
        # A child starts with its parent's peak of memory, so another process holds the source.
        with ProcessPoolExecutor(1) as pool:
            kernels = pool.submit(enlarge, given.trace, large, given.megabytes * 10**6).result()
        print(f"{large.stat().st_size / 1e6:,.0f} MB, with {kernels:,} kernels")
        ours = measure("otel-gpu", sys.executable, OURS, large)
        if given.hta:
            theirs = measure("HolisticTraceAnalysis", given.hta, THEIRS, large)
            print(f"otel-gpu is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
