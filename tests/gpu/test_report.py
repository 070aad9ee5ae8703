"""Real PyTorch programs show each finding, and the same programs mended do not.

Run with -s to see each program's report.
"""

import pytest
from gpu import test_nccl
from report.recordings import by, tables

from otel_gpu.cli import report as command
from support import programs

pytestmark = pytest.mark.alone
two_ranks = test_nccl.two_ranks

TORCH = """
    x = torch.ones(1024, device="cuda")
    a = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    def compute(times):
        for _ in range(times):
            a @ a
    compute(1), x.add_(1).sum().item()
"""
TRAINING = """
    class Samples(torch.utils.data.Dataset):
        def __len__(self): return 60
        def __getitem__(self, index): return time.sleep({}) or torch.ones(8, 4096)
    model = torch.nn.Linear(4096, 4096, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 0.0)
    for batch in torch.utils.data.DataLoader(Samples(), pin_memory=True):
        model(batch.cuda(non_blocking=True)).sum().backward(), compute(25)
        optimizer.step(), optimizer.zero_grad()
"""
UPLOADS = """
    batch = torch.ones(8 << 20, pin_memory={})
    for _ in range(40):
        batch.cuda(non_blocking=True), compute(10)
"""
SCAN = """
    values = torch.ones({}, device="cuda")
    for _ in range(50):
        values.cumsum(0)
"""
PROGRAMS = {
    "launch_bound": (
        "for _ in range(30_000): x.add_(1)",
        """
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(1000):
                x.add_(1)
        for _ in range(30):
            graph.replay()
        """,
    ),
    "starved": (TRAINING.format(0.02), TRAINING.format(0)),
    "needless_synchronisation": (
        "total = sum(x.sum().item() for _ in range(3000))",
        "total = sum(x.sum() for _ in range(3000)).item()",
    ),
    "pageable_copies": (UPLOADS.format(False), UPLOADS.format(True)),
    "tiny_copies": (
        "rows = [torch.tensor([n]).cuda(non_blocking=True) for n in range(5000)]",
        "rows = torch.arange(5000).cuda(non_blocking=True), compute(100)",
    ),
    # A sum down the columns has one thread for each.
    "low_occupancy": (SCAN.format("1 << 16, 64"), SCAN.format("16, 1 << 22")),
}


# Forked, so that PyTorch is imported once.
EACH = """
    import multiprocessing, textwrap, torch, torch._dynamo
    for source in {}:
        whole = "\\n".join(map(textwrap.dedent, [{!r}, source, "torch.cuda.synchronize()"]))
        child = multiprocessing.get_context("fork").Process(target=exec, args=[whole, globals()])
        child.start(), child.join()
        assert child.exitcode == 0, source
        print(child.pid)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder, and the process of each program in it."""
    folder = tmp_path_factory.mktemp("findings")
    sources = [source for pair in PROGRAMS.values() for source in pair]
    app = programs.write_program(folder, EACH.format(sources, TORCH))
    process = programs.run([programs.LAUNCHER, "--gpu", "--gpu_output", folder, "python", app])
    return folder, dict(zip(sources, map(int, process.stdout.split()), strict=True))


@pytest.mark.parametrize("mended", [False, True], ids=["shown", "mended"])
@pytest.mark.parametrize("finding", PROGRAMS)
def test_findings(recorded, finding, mended):
    folder, pids = recorded
    pid = pids[PROGRAMS[finding][mended]]
    command.report(folder, pid=[pid], top=5)
    found = by("id", tables(folder, pids=[pid])["findings"])
    assert (finding in found) != mended
    assert finding == "starved" or "starved" not in found  # Start-up must not pass for it.


def test_a_starved_step_is_idle_while_it_loads(recorded):
    folder, pids = recorded
    starved, fed = (tables(folder, pids=[pids[source]]) for source in PROGRAMS["starved"])
    assert starved["steps"][0]["steps"] == fed["steps"][0]["steps"] == 60
    assert starved["steps"][0]["idle"] > 0.6 > fed["steps"][0]["idle"]
    assert '"train.step > data" takes' in by("id", starved["findings"])["starved"]["evidence"]


def test_slow_rank(two_ranks, tmp_path):
    source = """
        for _ in range(30):
            time.sleep(0.03 * rank), dist.all_reduce(x), torch.cuda.synchronize()
    """
    two_ranks(source, OTEL_GPU_OUTPUT=str(folder := tmp_path / "recording"))
    command.report(folder, top=5)
    assert by("id", tables(folder)["findings"])["slow_rank"]["where"].startswith("rank 1 on ")
