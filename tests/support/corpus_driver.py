"""Runs an unchanged script, and marks the part after its first `print` for counting.

    python -m support.corpus_driver traced|profiled SCRIPT

Compilers and autotuners launch a different number of kernels on each run, so a script prints only
once they are done. The result is left in the working directory, as JSON.
"""

import json
import os
import runpy
import sys
import time
from collections import Counter
from pathlib import Path

RESULT = "counted.json"
# A profiler discards kernels that seem to lie outside its time, and the two clocks differ a little.
CLOCK_MARGIN = 0.1


def wait_for_jax():
    """JAX may launch from threads of its own, which a wait for the device knows nothing of."""
    if jax := sys.modules.get("jax"):
        jax.block_until_ready(jax.live_arrays())


class Traced:
    """Gives the process, and a time after which its recording holds only the marked part."""

    def __init__(self):
        import otel_gpu

        wait_for_jax()
        assert otel_gpu.flush(60), "the warm-up's kernels were not all reported"
        self._start = time.time_ns()

    def finish(self):
        return {"process": os.getpid(), "start": self._start}


class TorchProfiled:
    """Counts operations by name. It sees those of CuPy, Numba and Triton too."""

    def __init__(self):
        import torch

        self._synchronize = torch.cuda.synchronize
        self._synchronize()
        self._profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        self._profiler.start()
        time.sleep(CLOCK_MARGIN)

    def finish(self):
        self._synchronize()
        time.sleep(CLOCK_MARGIN)
        self._profiler.stop()
        self._profiler.export_chrome_trace("profile.json")
        events = json.loads(Path("profile.json").read_text())["traceEvents"]
        return Counter(event["name"] for event in events if event.get("cat") == "kernel")


class JaxProfiled:
    """Counts operations by name, copies and fills among them."""

    def __init__(self):
        from jax import profiler

        wait_for_jax()
        options = profiler.ProfileOptions()
        options.python_tracer_level = 0
        options.enable_hlo_proto = False
        profiler.start_trace("profile", profiler_options=options)
        time.sleep(CLOCK_MARGIN)

    def finish(self):
        from jax import profiler

        wait_for_jax()
        time.sleep(CLOCK_MARGIN)
        profiler.stop_trace()
        (path,) = Path("profile").rglob("*.xplane.pb")
        profile = profiler.ProfileData.from_file(str(path))
        lines = [line for plane in profile.planes if "GPU" in plane.name for line in plane.lines]
        return Counter(e.name for line in lines if "Stream" in line.name for e in line.events)


def main(mode, script):
    part = None

    def print_and_mark(*values):
        nonlocal part
        print(*values, flush=True)
        if part is None:
            profiled = JaxProfiled if "jax" in sys.modules else TorchProfiled
            part = {"traced": Traced, "profiled": profiled}[mode]()

    sys.argv = [script]
    try:
        runpy.run_path(script, {"print": print_and_mark}, "__main__")
    finally:
        if part is not None:
            Path(RESULT).write_text(json.dumps(part.finish()))


if __name__ == "__main__":
    main(*sys.argv[1:])
