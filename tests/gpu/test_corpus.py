"""Programs as users write them must end the same traced as untraced, with every kernel counted.

    pytest -n 16 tests/gpu/test_corpus.py

To add one, put a script that knows nothing of otel-gpu into corpus/. It must print the same on each
run. A Python script's kernels are counted from its first `print` on, so that one comes from the
main thread, after any autotuning, while no other thread launches. A CUDA C++ program's last line
starts with the number of kernels that it ran.
"""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, zip_longest
from pathlib import Path

import pytest
from devices.helpers import COMMAND

from support import corpus_driver, programs
from support.otlp import Data, attributes

CORPUS = Path(__file__).with_name("corpus")
EXIT_CODES = {"cuda_launch_kinds": 4, "jax_eager_exit_code": 3, "torch_exception": 1}
# XLA's autotuner compiles dozens of kernels for each matrix product. It stays on only for the two
# programs that have crashed under default settings.
XLA_AUTOTUNED = "diffrax_solve", "flax_training"
SLOW = "compile", "diffrax", "flax", "lightning", "numpyro", "peft", "timm", "transformers"
SECONDS_FOR_A_RUN = 180

# Names that are left out on both sides. NCCL's kernels are collectives to us. The rest follow from
# JAX's profiler, which lists copies and fills among kernels, and makes XLA launch without graphs:
# only in a graph do copies, fills and conditions run as kernels, such as "memcpy32_post".
NOT_COMPARED = re.compile(r"nccl|memcpy|memset|set_\w+_condition", re.IGNORECASE)


def slow_and_quick_in_turn(paths):
    """xdist first gives each worker two neighbours, so this order starts every slow one at once."""
    slow = [path for path in paths if path.name.startswith(SLOW)]
    quick = [path for path in paths if path not in slow]
    return list(filter(None, chain.from_iterable(zip_longest(slow, quick))))


def settings_for(program, caches):
    """The second run loads what the first compiled and tuned, and so has the same kernels."""
    return {
        "CUPY_CACHE_DIR": str(caches / "cupy"),
        "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
        "TRITON_CACHE_DIR": str(caches / "triton"),
        "JAX_COMPILATION_CACHE_DIR": str(caches / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_FLAGS": "" if program.stem in XLA_AUTOTUNED else "--xla_gpu_autotune_level=0",
        # Many programs share the GPU and the cores.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "2",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "PYTHONFAULTHANDLER": "1",
    }


def ranks_of(program):
    """The variables of each process that runs it."""
    if not program.name.startswith("distributed"):
        return [{}]
    job = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(programs.free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
    }
    # NCCL refuses two ranks of one host on a GPU.
    return [{**job, "RANK": rank, "NCCL_HOSTID": rank} for rank in "01"]


@dataclass
class Outcome:
    """Of one process."""

    folder: Path
    exit_code: int

    def read(self, name):
        return (self.folder / name).read_text(errors="replace")

    @property
    def counted(self):
        return json.loads(self.read(corpus_driver.RESULT))


def run(program, command, folder):
    """Prints how each rank ended, which pytest shows if the test fails."""
    started, processes = time.monotonic(), {}
    for rank, variables in enumerate(ranks_of(program)):
        own = folder / str(rank)
        own.mkdir(parents=True)
        environ = programs.environment(**settings_for(program, folder.parent), **variables)
        # Unlike pipes, files need no reader while we wait for another rank.
        with (own / "stdout").open("w") as stdout, (own / "stderr").open("w") as stderr:
            processes[own] = subprocess.Popen(
                command, cwd=own, env=environ, stdout=stdout, stderr=stderr, process_group=0
            )
    outcomes = []
    for own, process in processes.items():
        outcome = Outcome(own, wait(process, started + SECONDS_FOR_A_RUN))
        seconds = time.monotonic() - started
        print(f"== {folder.name} rank {own.name}: code {outcome.exit_code} after {seconds:.0f} s")
        # Python's report of a crash ends in a list so long that it would push out the rest.
        errors = re.sub(r"Extension modules: .*", "", outcome.read("stderr"))
        print(outcome.read("stdout")[-1000:], errors[-3000:], sep="")
        outcomes.append(outcome)
    return outcomes


def wait(process, deadline):
    """One that is late gets SIGABRT first, at which Python prints where its threads are."""
    with suppress(subprocess.TimeoutExpired):
        return process.wait(deadline - time.monotonic())
    process.send_signal(signal.SIGABRT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def run_both_ways(program, folder, *, traced, untraced):
    """Checks that they end alike. Returns each rank's two outcomes, and its recording."""
    # The traced run comes first, so that it is the one that compiles and tunes.
    all_traced = run(program, traced, folder / "traced")
    all_untraced = run(program, untraced, folder / "untraced")
    ranks = []
    for ours, theirs in zip(all_traced, all_untraced, strict=True):
        assert theirs.exit_code == EXIT_CODES.get(program.stem, 0), "it fails even untraced"
        assert ours.exit_code == theirs.exit_code
        assert ours.read("stdout") == theirs.read("stdout")
        ranks.append((ours, theirs, Data.from_recording(ours.folder / "recording")))
    return ranks


def recorded_kernels(got, process=None, start=0):
    """By name. The points of gpu.kernel.duration are deltas, so any later part can be added up."""
    counts = Counter()
    for owner, point in got.history("gpu.kernel.duration"):
        if process in (None, owner) and point.time_unix_nano > start:
            counts[attributes(point.attributes)["gpu.kernel.name"]] += point.count
    return counts


def by_function(counts):
    """Without types, namespaces and arguments, which a profiler keeps and we shorten."""
    functions = Counter()
    for name, count in counts.items():
        head = re.split(r"[<(]", name.replace("(anonymous namespace)", ""))[0].strip()
        function = re.sub(r"^void |.*::", "", head)
        if not NOT_COMPARED.match(function):
            functions[function] += count
    return functions


def assert_nothing_is_lost(got):
    assert got.dropped == {}
    assert got.total("gpu.kernel.launches") == recorded_kernels(got).total()


@pytest.mark.parametrize(
    "program", slow_and_quick_in_turn(sorted(CORPUS.glob("*.py"))), ids=lambda path: path.stem
)
def test_python(program, tmp_path):
    imported = re.findall(r"^(?:from|import) (\w+)", program.read_text(), re.MULTILINE)
    if missing := sorted({name for name in imported if not find_spec(name)}):
        pytest.skip(f"needs {', '.join(missing)}")
    if "jax" not in imported and not find_spec("torch"):
        pytest.skip("needs torch, for its profiler")
    launcher = programs.LAUNCHER, "--gpu", "--gpu_output", "recording"
    driver = "python", "-m", corpus_driver.__name__
    for traced, untraced, got in run_both_ways(
        program,
        tmp_path,
        traced=[*launcher, *driver, "traced", program],
        untraced=[*driver, "profiled", program],
    ):
        ours = by_function(recorded_kernels(got, **traced.counted))
        theirs = by_function(untraced.counted)
        print(f"== {ours.total()} kernels recorded, {theirs.total()} profiled")
        print(f"only recorded: {dict(ours - theirs)}\nonly profiled: {dict(theirs - ours)}")
        assert_nothing_is_lost(got)
        assert ours.total() == theirs.total() > 0


@pytest.mark.parametrize("program", sorted(CORPUS.glob("*.cu")), ids=lambda path: path.stem)
def test_cuda(program, tmp_path, build_cuda):
    binary = build_cuda(program)
    traced = [COMMAND, "run", "-o", "recording", "--", binary]
    ((_, untraced, got),) = run_both_ways(program, tmp_path, traced=traced, untraced=[binary])
    ran = int(untraced.read("stdout").splitlines()[-1].split()[0])
    print(f"== recorded: {dict(recorded_kernels(got))}")
    assert_nothing_is_lost(got)
    assert recorded_kernels(got).total() == ran > 0
