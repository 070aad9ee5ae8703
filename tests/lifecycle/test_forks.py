import signal
from collections import Counter, defaultdict

import pytest

from support.otlp import Data
from support.receiver import Answer

CHILD = """
    import multiprocessing, otel_gpu
    from support import fake_cuda as cuda
    fork = multiprocessing.get_context("fork")
    def work(_=None):
        cuda.init()
        with span("child"):
            cuda.kernels(3)
"""


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_children_that_leave_through_os_exit_each_deliver(traced, receiver):
    got = traced(
        CHILD,
        """
        with span("parent"):  # So that the children inherit an open connection.
            pass
        trace.get_tracer_provider().force_flush()
        for _ in range(3):
            if os.fork() == 0:
                work()
                os._exit(9)
        print([os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(3)])
        with span("parent"):
            pass
        """,
    )
    assert got.stdout == "[9, 9, 9]\n"
    assert [got.owner(kernel) for kernel in got.operations] == ["child"] * 9
    assert len(got.named("parent")) == 2
    connections = defaultdict(Data)
    for peer, body in receiver.peers:
        connections[peer].add("traces", body)
    for sent in connections.values():
        assert len({span.resource["process.pid"] for span in sent.spans}) == 1


def test_pool_terminate(traced):
    got = traced(
        CHILD,
        """
        def work_for_ever(done):
            work()
            os.write(done, b".")
            time.sleep(600)
        read, write = os.pipe()
        pool = fork.Pool(2)
        workers = fork.active_children()
        pool.map_async(work_for_ever, [write] * 2, 1)
        os.read(read, 1), os.read(read, 1)
        pool.terminate()
        print(*(worker.exitcode for worker in workers))
        """,
    )
    assert got.stdout.split() == [str(-signal.SIGTERM)] * 2
    assert [got.owner(kernel) for kernel in got.operations] == ["child"] * 6


def test_a_stalled_collector_does_not_hold_a_child_up(traced, receiver):
    receiver.answer = lambda signal, body: receiver.closed.wait() and Answer(503)
    got = traced(
        CHILD,
        """
        child = fork.Process(target=work)
        child.start(), child.join(20)
        print(child.exitcode)
        child.kill()
        """,
        OTEL_EXPORTER_OTLP_TIMEOUT="60",
    )
    assert got.stdout == "0\n"


@pytest.mark.slow
def test_200_forks_during_heavy_export(on_fake_cuda):
    got = on_fake_cuda(
        """
        import multiprocessing, otel_gpu, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Of fork() beside any thread.
        done, steps = threading.Event(), []
        def train():
            while not done.wait(0.01):
                with span("step"):
                    cuda.kernels(50)
                steps.append(otel_gpu.flush(60))
        trainer = threading.Thread(target=train)
        trainer.start()
        codes = set()
        for burst in range(50):
            time.sleep(0.15 * (burst % 5 == 0))  # Exports sit out forks that follow closely.
            workers = [multiprocessing.get_context("fork").Process(target=int) for _ in range(4)]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join(30)
                codes.add(worker.exitcode)
                worker.kill()
        done.set(), trainer.join()
        print(*codes, all(steps), len(steps))
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
        OTEL_BSP_SCHEDULE_DELAY="20",
    )
    *verdict, steps = got.stdout.split()
    assert (verdict, got.stderr) == (["0", "True"], "")
    assert max(Counter(span.id for span in got.spans).values()) == 1
    assert len(got.operations) == got.total("gpu.kernel.launches") == 50 * int(steps)
    assert len(got.named("step")) == int(steps)


def test_a_fork_ends_a_stalled_call_which_is_then_made_again(on_fake_cuda, receiver, tmp_path):
    def stall_once(signal, body):
        if signal == "traces" and not (tmp_path / "stalled").exists():
            (tmp_path / "stalled").touch()
            return receiver.closed.wait() and Answer(503)
        return Answer()

    receiver.answer = stall_once
    got = on_fake_cuda(
        """
        import otel_gpu
        cuda.kernel()
        while not os.path.exists("stalled"):
            otel_gpu.flush(0.05)
        if os.fork() == 0:
            os._exit(0)
        print(os.wait()[1], otel_gpu.flush(30))
        """,
        OTEL_EXPORTER_OTLP_TIMEOUT="100",
        PYTHONWARNINGS="ignore::DeprecationWarning",
    )
    assert (got.stdout, got.stderr) == ("0 True\n", "")
    assert len(got.named("kernel")) == 1


def test_a_grpc_exporter_that_the_program_builds_is_kept_from_forks_too(traced, receiver, tmp_path):
    def stall_once(signal, body):
        if not (tmp_path / "stalled").exists():
            (tmp_path / "stalled").touch()
            return receiver.closed.wait() and Answer(503)
        return Answer()

    receiver.answer = stall_once
    got = traced(
        """
        import otel_gpu
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        tracers = TracerProvider()
        exporter = OTLPSpanExporter(timeout=1000)
        tracers.add_span_processor(export.BatchSpanProcessor(exporter, schedule_delay_millis=10))
        otel_gpu.GPUInstrumentor().instrument(tracer_provider=tracers)
        tracers.get_tracer("app").start_span("own").end()
        while not os.path.exists("stalled"):
            time.sleep(0.01)
        if os.fork() == 0:
            os._exit(0)
        print(os.wait()[1], tracers.force_flush())
        """,
        flags=None,
        timeout=60,
    )
    assert got.stdout == "0 True\n"
    assert len(got.named("own")) == 1
