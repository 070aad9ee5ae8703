"""However a program ends, it ends as it would untraced, and its finished work arrives."""

import signal

import pytest

from support.otlp import Data

WORK = """
    import signal
    with span("step"):
        cuda.kernels(3)
"""


def assert_arrived(got, kernels=3):
    assert [got.owner(kernel) for kernel in got.operations] == ["step"] * kernels
    assert got.total("gpu.kernel.launches") == kernels


@pytest.mark.parametrize(
    ("ending", "exit_code", "last_words"),
    [
        ("os.kill(os.getpid(), signal.SIGTERM), time.sleep(60)", -signal.SIGTERM, None),
        ("[os.kill(os.getpid(), signal.SIGTERM) for _ in range(2)]", -signal.SIGTERM, None),
        (
            "os.kill(os.getpid(), signal.SIGINT), time.sleep(60)",
            -signal.SIGINT,
            "KeyboardInterrupt",
        ),
        ("1 / 0", 1, "ZeroDivisionError: division by zero"),
        ("os._exit(3)", 3, None),
        ("os.execlp('sh', 'sh', '-c', 'exit 4')", 4, None),
    ],
    ids=["SIGTERM", "two in the last line", "Ctrl-C", "exception", "_exit", "exec"],
)
def test_finished_work_arrives(on_fake_cuda, ending, exit_code, last_words):
    got = on_fake_cuda(WORK, ending, exit_code=exit_code)
    assert_arrived(got)
    assert got.stderr.splitlines()[-1:] == ([last_words] if last_words else [])


@pytest.mark.parametrize("first", [True, False], ids=["set before CUDA", "set after"])
def test_the_programs_sigterm_handler_decides(traced, first):
    handle = "signal.signal(signal.SIGTERM, lambda *_: signals.append(1))"
    got = traced(
        "import signal; from support import fake_cuda as cuda; signals = []",
        *([handle, "cuda.init()"] if first else ["cuda.init()", handle]),
        "os.kill(os.getpid(), signal.SIGTERM), time.sleep(2.2)",  # Longer than we would wait.
        WORK,
        "sys.exit(40 + len(signals))",
        exit_code=41,
    )
    assert_arrived(got)


@pytest.mark.parametrize(
    "send", ["signal.raise_signal(number)", "os.kill(os.getpid(), number)"], ids=["uvicorn", "kill"]
)
def test_a_handler_that_restores_the_default_and_sends_the_signal_again(on_fake_cuda, send):
    got = on_fake_cuda(
        f"""
        import pickle, signal
        def handle(number, _frame):
            signal.signal(number, signal.SIG_DFL)
            {send}
        signal.signal(signal.SIGTERM, handle)

        # None of these ends the program, so none may end the tracing.
        number = signal.SIGQUIT
        signal.signal(number, signal.SIG_IGN), {send}
        signal.signal(number, lambda *_: None), {send}
        pickle.loads(pickle.dumps(os.kill))(os.getpid(), 0)
        """,
        WORK,
        "signal.raise_signal(signal.SIGTERM), time.sleep(60)",
        exit_code=-signal.SIGTERM,
    )
    assert_arrived(got)


def test_the_functions_that_we_wrap_are_pickled_by_name(traced):
    got = traced(
        """
        import pickle, signal
        functions = [os.close, os.closerange, os._exit, os.execv, os.kill, signal.raise_signal]
        pickled = pickle.dumps(functions)
        print(b"otel_gpu" in pickled, pickle.loads(pickled) == functions)
        """
    )
    assert got.stdout == "False True\n"


def test_sigterm_ends_a_program_that_never_lets_go_of_the_gil(on_fake_cuda):
    got = on_fake_cuda(
        """
        import ctypes, functools, itertools, signal
        kill = functools.partial(ctypes.PyDLL(None).kill, os.getpid())
        sum(itertools.chain(map(kill, [signal.SIGTERM]), itertools.repeat(0)))
        print("survived")
        """,
        exit_code=-signal.SIGTERM,
        timeout=19,
    )
    assert got.stdout == ""


@pytest.mark.parametrize("when", ["during", "after"])
def test_sigterm_is_not_swallowed_when_tracing_stops(on_fake_cuda, when):
    terminate = "lambda: os.kill(os.getpid(), signal.SIGTERM)"
    got = on_fake_cuda(
        WORK,
        f"""
        import otel_gpu, threading
        from opentelemetry.sdk.trace import SpanProcessor
        terminate = {terminate}
        class OnGpuSpan(SpanProcessor):
            def on_end(self, span):
                if {when == "during"} and span.name == "gpu.work":
                    terminate()
        trace.get_tracer_provider().add_span_processor(OnGpuSpan())
        cuda.kernel("last")
        otel_gpu.GPUInstrumentor().uninstrument()
        terminate()
        print("survived")
        """,
        exit_code=-signal.SIGTERM,
    )
    assert got.stdout == ""
    assert got.total("gpu.kernel.launches") == 4


def test_exec_leaves_tracing_on_if_it_fails_and_hands_nothing_of_ours_on(traced, tmp_path):
    (tmp_path / "garbage").write_text("no program")
    (tmp_path / "garbage").chmod(0o700)
    program = (
        """
        import signal
        from support import fake_cuda as cuda
        cuda.init()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.set_inheritable(os.dup2(1, 77), True)
        """,
        WORK,
        """
        for path in "missing", "garbage", None:
            try:
                os.execv(path, ["name"])
            except (OSError, TypeError) as error:
                print(error, flush=True)
        """,
        WORK,
        """
        print(os.execve in os.supports_fd, flush=True)
        script = "grep -E '^Sig(Pnd|Blk|Ign|Cgt)' /proc/self/status; ls /proc/self/fd"
        os.execve(os.open("/bin/bash", os.O_RDONLY), ["bash", "-c", script], os.environ)
        """,
    )
    untraced = traced(*program, flags=None)
    got = traced(*program, OTEL_GPU_OUTPUT="out")
    assert (got.stdout, got.stderr) == (untraced.stdout, "")
    assert "Exec format error" in got.stdout
    assert "77" in got.stdout.split()
    for data in got, Data.from_recording(tmp_path / "out"):
        assert_arrived(data, kernels=6)


def test_sigterm_still_delivers_after_a_failed_exec(on_fake_cuda):
    got = on_fake_cuda(
        """
        import contextlib, ctypes
        with contextlib.suppress(OSError):
            os.execv("/", ["name"])
        """,
        WORK,
        "ctypes.CDLL(None).kill(os.getpid(), signal.SIGTERM)",
        exit_code=-signal.SIGTERM,
    )
    assert_arrived(got)


def test_an_exporters_daemon_thread_still_works_at_os_exit(on_fake_cuda):
    got = on_fake_cuda(
        """
        import queue, threading
        from opentelemetry.sdk.trace import SpanProcessor
        names = queue.Queue()
        def export():
            while True:
                print(names.get(), flush=True), names.task_done()
        class WithAThread(SpanProcessor):
            def on_end(self, span):
                names.put(span.name), names.join()
        threading.Thread(target=export, daemon=True).start()
        trace.get_tracer_provider().add_span_processor(WithAThread())
        with span("open until the end"):
            cuda.kernel()
            os._exit(0)
        """
    )
    assert "kernel" in got.stdout.split()


def test_os_exit_leaves_even_if_the_delivery_hangs(on_fake_cuda):
    on_fake_cuda(
        """
        import threading
        asked = threading.Event()
        hang = lambda *_: (asked.set(), threading.Event().wait())
        sampler = type("Hanging", (), {"should_sample": hang})()
        trace.get_tracer_provider().sampler = sampler
        cuda.kernel()
        asked.wait(), os._exit(3)
        """,
        exit_code=3,
    )


def test_sigkill_loses_only_the_latest_work(on_fake_cuda, receiver, tmp_path):
    receiver.touch_on(b"early", tmp_path / "arrived")
    got = on_fake_cuda(
        """
        with span("step"):
            cuda.kernel("early")
        ended = time.monotonic()
        while not os.path.exists("arrived"):
            with span("step"):
                cuda.kernel("late")
            time.sleep(0.01)
        print(time.monotonic() - ended, flush=True)
        os.kill(os.getpid(), 9)
        """,
        exit_code=-signal.SIGKILL,
    )
    assert len(got.named("early")) == 1
    assert float(got.stdout) < 9  # Not by a gpu.work span's maximum age.


@pytest.mark.slow
def test_exit_with_work_in_flight_on_daemon_threads(traced):
    """Forked, to spare 200 start-ups. Each child still goes through the whole of Python's exit."""
    got = traced(
        """
        import gc, threading
        from support import fake_cuda as cuda
        cuda.cupti(), gc.freeze()

        def launch(started):
            while True:
                with span("step"):
                    cuda.kernels(50)
                started.set()

        for turn in range(int(os.getenv("REPEATS", 200))):
            if os.fork() == 0:
                cuda.init()
                for _ in range(2):
                    started = threading.Event()
                    threading.Thread(target=launch, args=[started], daemon=True).start()
                    started.wait()
                sys.exit(5)
            print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        """,
        OTEL_TRACES_EXPORTER="none",
        OTEL_METRICS_EXPORTER="none",
        timeout=600,
    )
    assert set(got.stdout.split()) == {"5"}
    assert got.stderr.count("dropped:") == len(got.stdout.split())
    assert [
        line for line in got.stderr.splitlines() if not line.startswith(("otel-gpu:", "  "))
    ] == []


def test_warnings_as_errors_do_not_turn_tracing_off(on_fake_cuda):
    assert_arrived(on_fake_cuda(WORK, PYTHONWARNINGS="error"))
