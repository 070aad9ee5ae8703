"""No thread that exists only because of us takes a signal."""

import pytest

from support import ways
from support.ways import GRPC, HTTP, INSTRUMENTOR, LAUNCHER, RUN, UNTRACED

PROGRAM = """
    import re, signal, subprocess, threading
    from contextlib import suppress
    from pathlib import Path

    def mask(status):
        return int(re.search(r"SigBlk:\\s*(\\w+)", status)[1], 16)

    def look():
        \"""Prints the masks of the threads that take any signal, and of a new thread and child.\"""
        everything = sum(1 << (number - 1) for number in signal.valid_signals())
        everything &= ~(1 << (signal.SIGKILL - 1) | 1 << (signal.SIGSTOP - 1))
        for status in Path("/proc/self/task").glob("*/status"):
            with suppress(OSError):  # It has ended.
                text = status.read_text()
                if mask(text) & everything != everything and "\\nThreads:\\t0" not in text:
                    print(text.split()[1], mask(text))
        print(mask(subprocess.check_output(["cat", "/proc/self/status"], text=True)), flush=True)

    def step(name):
        work(name)
        assert flush()
        look()

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    look()
    if os.fork() == 0:
        step("child")
        os._exit(0)
    os.wait()
    step("parent")
    if os.fork() == 0:  # gRPC starts its threads again on both sides of a fork.
        look()
        os._exit(0)
    os.wait()
    look()
    os.kill(os.getpid(), signal.SIGUSR1)
    print(signal.sigwait({signal.SIGUSR1}).name)
"""


@pytest.mark.parametrize(
    ("way", "receiver"),
    [(LAUNCHER, GRPC), (RUN, HTTP), (INSTRUMENTOR, GRPC)],
    indirect=["receiver"],
)
def test_only_the_programs_threads_take_signals(tmp_path, receiver, way):
    source = ways.INSTRUMENT, PROGRAM
    untraced, traced = (
        ways.run(one, tmp_path, receiver, *source, OTEL_GPU_OUTPUT=str(tmp_path / "recording"))
        for one in (UNTRACED, way)
    )
    assert traced.stdout == untraced.stdout
    assert traced.stdout.split() == ["python", "512", "512"] * 5 + ["SIGUSR1"]
    if way != INSTRUMENTOR:
        assert ways.owners(receiver.data) == [("child", "child"), ("parent", "parent")]
