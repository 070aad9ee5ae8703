"""Two-rank jobs that are slow, stuck or healthy, as the shipped rules and panels see them."""

import socket
from contextlib import ExitStack, contextmanager

import pytest

from stack.dashboards import panel_by_rank
from stack.ranks import running_rank
from stack.servers import Prometheus, wait_for
from support import programs

pytestmark = pytest.mark.slow

RANK = """
    import select, socket
    from support import fake_cuda as cuda
    from support.fake_nccl import Communicator
    rank = int(os.environ["RANK"])
    link = socket.socket(fileno=int(os.environ["LINK"]))

    def work(seconds):
        if select.select([sys.stdin], [], [], seconds)[0]:
            sys.exit()

    def meet():
        try:
            link.send(b".")
            link.recv(1) or sys.exit()
        except ConnectionError:
            sys.exit()

    def collective(function):
        "Lasts until the other rank has come."
        start = time.time_ns()
        meet()
        world.call(function, device=rank, start=start, end=time.time_ns())

    meet()
    cuda.init()
    world = Communicator(rank=rank, ranks=2)
    meet()
"""
HUNG = """
    if rank == 0:
        world.call(duration=600 * 10**9)
    work(600)
"""
SATURATED = """
    end = time.time_ns()
    while True:
        while end < time.time_ns() + 500_000_000:
            cuda.kernel("gemm", device=rank, start=end, end=(end := end + 20_000_000))
        work(0.01)
"""


@contextmanager
def running_jobs(folder, sources):
    """Yields the Prometheus that they report to. `sources` has each job's, by its id."""
    with Prometheus("otlp") as prometheus, ExitStack() as stack:
        exporting = {
            "OTEL_TRACES_EXPORTER": "none",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{prometheus.url}/api/v1/otlp",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        }
        for job, source in sources.items():
            (folder / job).mkdir()
            app = programs.write_program(folder / job, RANK, source)
            for rank, link in enumerate(socket.socketpair()):
                stack.enter_context(running_rank(app, rank, job=job, link=link, **exporting))
        yield prometheus


@pytest.fixture(scope="module")
def hung_and_saturated(installed, tmp_path_factory):
    """Each must run for several seconds before it shows, so they do that side by side."""
    jobs = {"hung": HUNG, "saturated": SATURATED}
    with running_jobs(tmp_path_factory.mktemp("jobs"), jobs) as prometheus:
        yield prometheus


def wait_for_both_ranks(prometheus, condition):
    wait_for(lambda: len(prometheus.query(condition)) == 2, condition, timeout=60)


def ranks(prometheus, alert):
    return [(labels["gpu_job_id"], labels["gpu_rank"]) for labels, _ in prometheus.alerting(alert)]


def test_only_the_delayed_rank_is_a_straggler(start, tmp_path):
    jobs = {
        "delayed": "while True: work(0.3 + 0.2 * (rank == 1)), collective('AllReduce')",
        "balanced": "while True: work(0.3), collective('AllReduce')",
        "pipeline": "while True: work(0.1 + 0.2 * rank), collective(['Recv', 'Send'][rank])",
    }
    prometheus = start(running_jobs(tmp_path, jobs))
    for job in jobs:
        counts = f'gpu_collective_duration_seconds_count{{gpu_job_id="{job}"}}'
        wait_for_both_ranks(prometheus, f"{counts} > 12")
    assert ranks(prometheus, "GPUStraggler") == [("delayed", "1")]
    # Rank 0 waits 0.2 s of each 0.5 s, and the median of two lies halfway.
    assert panel_by_rank(prometheus, "Stragglers", "delayed") == {"1": pytest.approx(0.2, abs=0.07)}
    assert not prometheus.alerting("GPUCollectiveStuck")


def test_a_stuck_collective_names_the_rank_that_never_joined(hung_and_saturated):
    prometheus = hung_and_saturated
    missing = wait_for(lambda: ranks(prometheus, "GPURankMissingFromCollective"), "it", timeout=60)
    assert missing == [("hung", "1")]
    ages = panel_by_rank(prometheus, "Age of the running collective by rank", "hung")
    assert ages["0"] > 1
    assert ages["1"] == 0


def test_a_gpu_that_always_has_a_kernel_running_shows_as_busy(hung_and_saturated):
    prometheus = hung_and_saturated
    wait_for_both_ranks(prometheus, 'gpu_busy_time_seconds_total{gpu_job_id="saturated"} > 8')
    busy = panel_by_rank(prometheus, "Busy time by rank", "saturated", interval="6s")
    assert busy == dict.fromkeys("01", pytest.approx(1, abs=0.25))
    assert "saturated" not in {job for job, _ in ranks(prometheus, "GPUIdleInRunningJob")}
