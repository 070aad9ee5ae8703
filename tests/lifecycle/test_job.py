import os

import pytest
from opentelemetry.sdk.resources import Resource

from otel_gpu.sdk import job
from support import programs
from support.otlp import attributes

BATCH_SCRIPT = "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=16"
SRUN = "SLURM_JOB_ID=77 SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8"
TORCHRUN = "RANK=11 LOCAL_RANK=3 WORLD_SIZE=32"
OPEN_MPI = "OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_SIZE=16"
MPICH = "PMI_RANK=7 MPI_LOCALRANKID=3 PMI_SIZE=16"
KEYS = ("gpu.job.id", "gpu.rank", "gpu.local_rank", "gpu.world_size")


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        ("", (None, None, None, None)),
        (f"{TORCHRUN} TORCHELASTIC_RUN_ID=none", (None, 11, 3, 32)),
        (f"{TORCHRUN} TORCHELASTIC_RUN_ID=run-1", ("run-1", 11, 3, 32)),
        (BATCH_SCRIPT, ("77", None, None, None)),
        (SRUN, ("77", 5, 1, 8)),
        (f"{SRUN} {TORCHRUN} TORCHELASTIC_RUN_ID=run-1", ("77", 11, 3, 32)),
        (f"{SRUN} PMI_RANK=5 PMI_SIZE=8", ("77", 5, 1, 8)),
        (f"{SRUN} RANK=11 WORLD_SIZE=32", ("77", 11, None, 32)),
        (f"{OPEN_MPI} PMIX_NAMESPACE=prterun-n1-9@1", ("prterun-n1-9@1", 6, 2, 16)),
        (f"{SRUN} {OPEN_MPI}", ("77", 6, 2, 16)),
        (MPICH, (None, 7, 3, 16)),
        (f"{BATCH_SCRIPT} {MPICH}", ("77", 7, 3, 16)),
        (f"{MPICH} RANK=-1 WORLD_SIZE=1", (None, 7, 3, 16)),
        ("RANK=first WORLD_SIZE=2", (None, None, None, None)),
        ("RANK=2 WORLD_SIZE=2", (None, None, None, None)),
        ("RANK=0", (None, None, None, None)),
    ],
)
def test_launchers(monkeypatch, environ, expected):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for pair in environ.split():
        monkeypatch.setenv(*pair.split("="))
    described = job.describe(Resource({})).attributes
    assert tuple(map(described.get, KEYS)) == expected


def test_what_the_user_has_set_is_kept(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    theirs = {"gpu.job.id": "nightly", "host.name": "node", "service.instance.id": "mine"}
    assert dict(job.describe(Resource(theirs)).attributes) == {**theirs, "process.pid": os.getpid()}


def test_a_forked_child_replaces_its_parents_instance_id():
    program = """if True:
        import os
        from opentelemetry.sdk.resources import Resource
        from otel_gpu.sdk import job
        parent = job.describe(Resource({}))
        assert job.describe(parent) == parent
        os.fork() and os.wait()
        print(job.describe(parent).attributes["service.instance.id"])
    """
    child, parent = programs.run(["python", "-c", program]).stdout.split()
    assert child != parent


def test_two_ranks_never_share_a_series_even_under_one_instance_id(on_fake_cuda):
    for rank in "01":
        got = on_fake_cuda(
            "with span('step'): cuda.kernel()",
            RANK=rank,
            WORLD_SIZE="2",
            SLURM_JOB_ID="77",
            OTEL_RESOURCE_ATTRIBUTES="service.instance.id=shared",
        )
    ranks_of_series = {}
    for request in got.metrics:
        for item in request.resource_metrics:
            rank = attributes(item.resource.attributes)["gpu.rank"]
            for metric in (metric for scope in item.scope_metrics for metric in scope.metrics):
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    ranks_of_series.setdefault((metric.name, str(point.attributes)), set()).add(
                        rank
                    )
    assert {frozenset(ranks) for ranks in ranks_of_series.values()} == {
        frozenset({0}),
        frozenset({1}),
    }
    assert {(s.name, s.resource["gpu.job.id"], s.resource["gpu.rank"]) for s in got.spans} == {
        (name, "77", rank) for name in ("step", "gpu.work", "kernel") for rank in (0, 1)
    }


@pytest.mark.parametrize("receiver", ["http/protobuf"], indirect=True)
def test_a_forked_worker_is_an_instance_of_its_own(traced):
    got = traced("""
        child = os.fork()
        with span("work"):
            pass
        if child:
            os.wait()
    """)
    first, second = (span.resource for span in got.named("work"))
    assert first["process.pid"] != second["process.pid"]
    assert first["service.instance.id"] != second["service.instance.id"]
