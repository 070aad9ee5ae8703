"""`otel-gpu pause` and `resume`, and the window of `run`."""

import json
import os
import signal
import time

import pytest
from cli.helpers import NATIVE, kernels
from devices.helpers import COMMAND, wait_for

from support import programs
from support.otlp import Data

JOB = """
    import multiprocessing, otel_gpu
    from support import fake_cuda as cuda

    def meet(name):
        open(f"{name}.{os.getpid()}", "w").close()
        while not os.path.exists(name):
            time.sleep(0.01)

    def work(name, *meetings):
        cuda.init()
        for meeting in meetings:
            cuda.kernel(f"{name}_before_{meeting}")
            meet(meeting)
        cuda.kernel(f"{name}_last")

    def start(method, *arguments):
        child = multiprocessing.get_context(method).Process(target=work, args=arguments)
        child.start()
        return child
"""


def steer(order, pid):
    return json.loads(programs.run([COMMAND, order, pid, "--json"]).stdout)


def meet(folder, name, count, order, pid):
    """Gives the order once `count` processes wait at `name`, and lets them go on."""
    wait_for(lambda: len(list(folder.glob(f"{name}.*"))) == count, 60)
    answer = steer(order, pid)
    (folder / name).touch()
    return answer


def waiting(folder, name):
    return sorted(int(path.suffix[1:]) for path in folder.glob(f"{name}.*"))


def test_a_job_under_the_launcher_and_the_children_that_it_starts_later(start, tmp_path):
    app = programs.write_program(
        tmp_path,
        JOB,
        """
        if __name__ == "__main__":
            start("fork", "old", "pause", "resume")
            meet("pause")
            start("fork", "forked", "resume"), start("spawn", "spawned", "resume")
            work("parent", "resume")
        """,
    )
    process = start(programs.LAUNCHER, "--gpu", "--gpu_output", "out", "python", app)
    answer = meet(tmp_path, "pause", 2, "pause", process.pid)
    assert answer == {"paused": waiting(tmp_path, "pause"), "pending": []}
    meet(tmp_path, "resume", 4, "resume", process.pid)
    assert process.wait(60) == 0
    assert kernels(Data.from_recording(tmp_path / "out")) == [
        *("forked_last", "old_before_pause", "old_last", "parent_last", "spawned_last")
    ]


def test_an_order_for_a_forked_child_spares_its_parent(start, tmp_path):
    app = programs.write_program(
        tmp_path, JOB, 'start("fork", "child", "go").join(), work("parent")'
    )
    process = start(COMMAND, "run", "-o", "out", "python", app)
    wait_for(lambda: waiting(tmp_path, "go"), 60)
    meet(tmp_path, "go", 1, "pause", *waiting(tmp_path, "go"))
    assert process.wait(60) == 0
    assert kernels(Data.from_recording(tmp_path / "out")) == ["child_before_go", "parent_last"]


def test_the_program_cannot_lift_a_pause_and_a_resume_lifts_the_programs(start, tmp_path):
    app = programs.write_program(
        tmp_path,
        JOB,
        """
        cuda.init(), meet("pause")
        otel_gpu.resume(), cuda.kernel("held")
        otel_gpu.pause(), meet("resume"), cuda.kernel("resumed")
        otel_gpu.pause(), time.sleep(0.3), cuda.kernel("paused_again")
        """,
    )
    process = start(COMMAND, "run", "-o", "out", "python", app)
    meet(tmp_path, "pause", 1, "pause", process.pid)
    meet(tmp_path, "resume", 1, "resume", process.pid)
    assert process.wait(60) == 0
    assert kernels(Data.from_recording(tmp_path / "out")) == ["resumed"]


def test_binaries_under_run(start, tmp_path):
    script = f"""
        {NATIVE} init kernel=before touch=pause.1 await=pause kernel=paused
        {NATIVE} init kernel=born_paused touch=resume.1 await=resume kernel=resumed
    """
    process = start(COMMAND, "run", "-o", "out", "sh", "-c", script)
    meet(tmp_path, "pause", 1, "pause", process.pid)
    meet(tmp_path, "resume", 1, "resume", process.pid)
    assert process.wait(60) == 0
    assert kernels(Data.from_recording(tmp_path / "out")) == ["before", "resumed"]


def test_a_resume_ends_the_delay(start, tmp_path):
    steps = ["init", "kernel=delayed", "touch=go.1", "await=go", "kernel=resumed"]
    process = start(COMMAND, "run", "-o", "out", "--delay", "3600", NATIVE, *steps)
    meet(tmp_path, "go", 1, "resume", process.pid)
    assert process.wait(60) == 0
    assert kernels(Data.from_recording(tmp_path / "out")) == ["resumed"]


def test_only_the_window_is_captured(start, tmp_path):
    app = programs.write_program(
        tmp_path,
        JOB,
        """
        cuda.init()
        for wanted, name in (True, "inside"), (False, "after"):
            while cuda.cupti().fake_is_recording(cuda.KERNEL) != wanted:
                if time.time_ns() > int(os.environ["OTEL_GPU_RUN_UNTIL"]) and wanted:
                    break  # A busy machine started us too late.
                time.sleep(0.01)
            cuda.kernel(name)
        print(os.environ["OTEL_GPU_RUN_FROM"], flush=True), open("over", "w")
        """,
    )
    script = f"{NATIVE} init launch_until=over & python {app}; wait"
    window = ["--delay", "1", "--duration", "1.5"]
    began = time.time_ns()
    process = start(COMMAND, "run", "-o", "out", *window, "sh", "-c", script)
    opened = int(process.communicate(timeout=60)[0])
    got = Data.from_recording(tmp_path / "out")
    assert began + 1e9 <= opened <= min(span.start for span in got.named("tick")) + 1e6
    assert got.named("after") == []
    for point in got.points("otel_gpu.capture.time"):
        assert point.as_double < 2.5


@pytest.mark.parametrize(
    ("pid", "message"),
    [(os.getpid(), "nor any of its children"), (2**22 + 1, "no process")],
    ids=["untraced", "absent"],
)
def test_a_process_that_is_not_traced(start, pid, message):
    pid = start("sleep", "60").pid if pid == os.getpid() else pid
    assert message in programs.run([COMMAND, "pause", pid], exit_code=1).stderr


def test_a_python_that_never_gives_up_the_gil_is_still_steered_and_recorded(start, tmp_path):
    app = programs.write_program(
        tmp_path,
        JOB,
        """
        import ctypes
        cuda.init()
        libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        with span("request"):
            cuda.kernel("first")
        open("launched", "w").close()
        libc.pthread_mutex_lock(mutex)  # Never returns, and holds the GIL.
    """,
    )
    output = tmp_path / "recording"
    job = start(programs.LAUNCHER, "--gpu", "--gpu_output", output, "python", app)
    wait_for((tmp_path / "launched").exists, 60)
    assert steer("pause", job.pid) == {"paused": [job.pid], "pending": []}
    wait_for(lambda: list(output.glob("*.traces.otlp")), 60)
    job.terminate()
    assert job.wait(60) == -signal.SIGTERM
    got = Data.from_recording(output)
    assert (kernels(got), got.total("gpu.kernel.launches")) == (["first"], 1)
