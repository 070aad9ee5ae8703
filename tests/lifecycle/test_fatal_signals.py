"""A fatal signal stops a program at once, as it does untraced, and its finished work arrives."""

import signal
import subprocess
from pathlib import Path

import pytest
from cli.helpers import kernels, record
from devices.helpers import COMMAND

from support import programs
from support.fake_cuda import DOUBLES
from support.otlp import Data

CUDA = """
    import ctypes, signal, threading
    from support import fake_cuda as cuda
    libc = ctypes.CDLL(None)
    sys.stdout.reconfigure(line_buffering=True)
    cuda.init()
"""
# Capture goes off once the delivery has begun, which a thread can see only if it runs on.
WORK = """
    with span("step"):
        cuda.kernels(3)
    traced = cuda.cupti().fake_is_recording(cuda.KERNEL)
    def delivering():
        return traced and not cuda.cupti().fake_is_recording(cuda.KERNEL)
"""


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """The program built from busy_program.c. Beside it is the library, with the suffix `.so`."""
    program = tmp_path_factory.mktemp("busy") / "busy"
    source = Path(__file__).with_name("busy_program.c")
    doubles = [DOUBLES / "libcuda.so.1", DOUBLES / "libcupti.so.13", f"-Wl,-rpath,{DOUBLES}"]
    for kind in ["-o", program], ["-shared", "-fPIC", "-o", program.with_suffix(".so")]:
        programs.run(["cc", "-O1", "-pthread", source, *doubles, *kind])
    return program


@pytest.fixture
def dies_alike(traced):
    """Runs a program untraced and traced. Returns its output, which must be the same."""

    def run(*source, of=signal.SIGTERM, **options):
        untraced = traced(*source, flags=None, exit_code=-of)
        got = traced(*source, exit_code=-of, **options)
        assert got.stdout == untraced.stdout
        assert [got.owner(kernel) for kernel in got.named("kernel")] == ["step"] * 3
        assert got.total("gpu.kernel.launches", name="kernel") == 3
        return got.stdout

    return run


@pytest.mark.parametrize(
    ("number", "send", "then"),
    [
        (signal.SIGTERM, "os.kill(os.getpid(), number)", "os._exit(0)"),
        (signal.SIGHUP, "libc.kill(os.getpid(), number)", "os.execlp('true', 'true')"),
        (signal.SIGINT, "signal.raise_signal(number)", "print('ran on')"),
    ],
    ids=["SIGTERM, _exit", "SIGHUP, exec", "SIGINT, print"],
)
def test_the_next_statement_does_not_run(dies_alike, number, send, then):
    ending = f"""
        number = {number}
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        try:
            {send}; {then}
        finally:
            print("cleaned up")
    """
    assert dies_alike(CUDA, WORK, ending, of=number) == ""


def test_every_thread_stops_whatever_lock_it_holds(dies_alike, busy):
    output = dies_alike(
        CUDA,
        WORK,
        f"""
        import logging
        from opentelemetry import metrics
        native = ctypes.CDLL("{busy}.so")
        counter = metrics.get_meter("app").create_counter("jobs")
        logging.basicConfig(filename=os.devnull)
        started = threading.Barrier(6)

        def work(job):
            started.wait()
            while not delivering():
                job()
            print("ran on")

        def unsignalled():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

        native.start_workers()
        jobs = (
            lambda: sum(range(1000)),
            lambda: (counter.add(1), logging.warning("job")),
            lambda: time.sleep(0.01),
            unsignalled,
            native.work_forever,
        )
        for job in jobs:
            threading.Thread(target=work, args=[job]).start()
        started.wait()
        os.kill(os.getpid(), signal.SIGTERM)
        """,
        MALLOC_ARENA_MAX="1",
    )
    assert output == ""


def test_os_exit_stops_the_other_threads(dies_alike):
    output = dies_alike(
        CUDA,
        WORK,
        """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        cuda.kernel("endless", duration=10**12)
        threading.Thread(target=os._exit, args=[7], daemon=True).start()
        while not delivering():
            pass
        print("ran on")
        """,
        of=-7,
    )
    assert output == ""


def test_native_code_that_holds_the_gil_gives_it_up(dies_alike, busy):
    assert dies_alike(CUDA, WORK, f"ctypes.PyDLL('{busy}.so').wait_for_a_worker()") == ""


def test_a_thread_that_waits_for_a_job_leaves_it_to_others(on_fake_cuda):
    got = on_fake_cuda(
        """
        import select, signal, threading
        from pathlib import Path
        from opentelemetry.sdk.trace import SpanProcessor
        jobs, new_job = os.pipe()
        worker = threading.Thread(target=os.read, args=[jobs, 1])
        worker.start()
        task = Path(f"/proc/self/task/{worker.native_id}")
        while "pipe" not in (task / "wchan").read_text():
            time.sleep(0.001)

        class DuringTheDelivery(SpanProcessor):
            def on_end(self, span):
                if span.name == "gpu.work":
                    while "SigBlk:\\t0000000000000000" in (task / "status").read_text():
                        time.sleep(0.001)  # It has not had its turn to take the signal.
                    os.write(new_job, b"1"), time.sleep(0.05)
                    print("left:", len(select.select([jobs], [], [], 0)[0]), flush=True)
        trace.get_tracer_provider().add_span_processor(DuringTheDelivery())
        with span("open until the end"):
            cuda.kernel()
            os.kill(os.getpid(), signal.SIGTERM)
        """,
        exit_code=-signal.SIGTERM,
    )
    assert got.stdout == "left: 1\n"


@pytest.mark.parametrize("first", [True, False], ids=["set before CUDA", "set after"])
def test_a_librarys_handler_passes_the_signal_on(dies_alike, busy, first):
    handle = f"import ctypes; ctypes.CDLL('{busy}.so').set_handler_that_passes_on(15)"
    start = [handle, CUDA] if first else [CUDA, handle]
    assert dies_alike(*start, WORK, "os.kill(os.getpid(), 15), print('ran on')") == "passed on\n"


def test_faulthandler_passes_the_signal_on(dies_alike):
    register = "import faulthandler; faulthandler.register(15, sys.stdout, False, chain=True)"
    output = dies_alike(register, CUDA, WORK, "libc.kill(os.getpid(), 15), print('ran on')")
    assert output.count("most recent call first") == 1


def test_handlers_that_live_on_and_are_taken_away_again(dies_alike):
    output = dies_alike(
        CUDA,
        """
        import asyncio
        async def serve():
            loop, signalled = asyncio.get_running_loop(), asyncio.Event()
            loop.add_signal_handler(signal.SIGTERM, signalled.set)
            os.kill(os.getpid(), signal.SIGTERM)
            await signalled.wait()
            loop.remove_signal_handler(signal.SIGTERM)

        print(signal.getsignal(signal.SIGTERM).name, libc.signal(signal.SIGTERM, 0))
        old = signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        os.kill(os.getpid(), signal.SIGTERM)
        signal.signal(signal.SIGTERM, old)
        asyncio.run(serve())
        print(signal.getsignal(signal.SIGTERM).name)
        """,
        WORK,
        "libc.kill(os.getpid(), signal.SIGTERM), print('ran on')",
    )
    assert output == "SIG_DFL 0\nhandled\nSIG_DFL\n"


def test_pocl_passes_the_signal_on(traced):
    pytest.importorskip("pyopencl")
    got = traced(
        """
        import opencl_demo, pyopencl as cl
        program = opencl_demo.build("__kernel void nothing() {}")
        queue = cl.CommandQueue(program.get_info(cl.program_info.CONTEXT))
        with span("step"):
            program.nothing(queue, (1,), None).wait()
        os.kill(os.getpid(), 15), print("ran on", flush=True)
        """,
        exit_code=-signal.SIGTERM,
        POCL_KERNEL_CACHE="0",
    )
    assert (got.stdout, got.owner(got.one("nothing"))) == ("", "step")
    assert got.total("gpu.kernel.launches") == 1


def test_a_busy_program_under_gevent(dies_alike):
    pytest.importorskip("gevent")
    output = dies_alike(
        "import gevent.monkey; gevent.monkey.patch_all()",
        CUDA,
        WORK,
        """
        gevent.spawn(print, "ran on")
        libc.kill(os.getpid(), signal.SIGTERM)
        while True:
            pass
        """,
    )
    assert output == ""


@pytest.mark.parametrize(
    ("number", "steps", "output"),
    [
        (signal.SIGTERM, "init workers kill say", ""),
        (signal.SIGINT, "init kill exec", ""),
        (signal.SIGHUP, "pass_on init workers kill say", "passed on\n"),
        (signal.SIGTERM, "init live_on kill say kill say", "was default: 1\nalive\n"),
        (signal.SIGTERM, "small_stack init kill say", ""),
    ],
    ids=["threads", "exec", "passed on", "lives on once", "small signal stack"],
)
def test_a_program_with_no_python(tmp_path, busy, number, steps, output):
    command = [busy, str(number), *steps.split()]
    assert programs.run(command, exit_code=-number).stdout == output
    process, got = record(tmp_path, *command, exit_code=-number)
    assert (process.stdout, kernels(got), got.dropped) == (output, ["gemm"], {"unfinished": 1})


def test_a_signal_to_the_command_stops_its_program(tmp_path, busy):
    command = [COMMAND, "run", "-o", tmp_path, busy, "15", "init", "workers", "say", "work"]
    with subprocess.Popen(
        command, env=programs.environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "alive\n"
        process.terminate()
        assert (process.stdout.read(), process.wait(60)) == ("", -signal.SIGTERM)
    assert kernels(Data.from_recording(tmp_path)) == ["gemm"]
