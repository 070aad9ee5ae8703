import pytest

from otel_gpu.recording import foreign
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import RecordingError
from support.foreign import BASE_TIME, converted, path_of, write_database

STRINGS = ["_Z3addPf", "cudaLaunchKernel_v7000", "cudaEventSynchronize_v3020", "pt_autograd_0"]


def thread(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def on_gpu(pid, call, start, **more):
    times = {"start": start, "end": start + 10}
    ids = {"globalPid": thread(pid), "deviceId": 0, "streamId": 7, "correlationId": call}
    return times | ids | more


def kernel(pid, call, start):
    sizes = {f"{size}{axis}": 2 for size in ("grid", "block") for axis in "XYZ"}
    memory = {"staticSharedMemory": 16, "dynamicSharedMemory": 32, "registersPerThread": 40}
    return on_gpu(pid, call, start, demangledName=0, **sizes, **memory)


def call(pid, tid, id_, start, name=1):
    ids = {"globalTid": thread(pid, tid), "correlationId": id_, "nameId": name}
    return {"start": start, "end": start + 5, **ids}


def nvtx(text, start, end, type_=59, domain=0):
    kind = {"eventType": type_, "domainId": domain, "globalTid": thread(11, 1)}
    return {"text": text, "start": start, "end": end, **kind}


@pytest.fixture
def export(tmp_path):
    """Two processes, whose correlation ids repeat, and which both call their GPU 0."""
    return write_database(
        tmp_path / "what? 100%.sqlite",
        StringIds=[{"id": id_, "value": text} for id_, text in enumerate(STRINGS)],
        TARGET_INFO_SESSION_START_TIME=[{"utcEpochNs": BASE_TIME}],
        TARGET_INFO_GPU=[{"id": at, "name": "H100", "uuid": f"uuid{at}"} for at in range(2)],
        TARGET_INFO_CUDA_DEVICE=[{"pid": 11 + at, "cudaId": 0, "gpuId": at} for at in range(2)],
        MPI_RANKS=[{"globalTid": thread(11 + at, 1), "rank": at} for at in range(2)],
        ThreadNames=[{"globalTid": thread(11, 2), "nameId": 3}],
        CUPTI_ACTIVITY_KIND_KERNEL=[kernel(11, 1, 200), kernel(12, 1, 300), kernel(11, 2, 400)],
        CUPTI_ACTIVITY_KIND_MEMCPY=[
            on_gpu(12, 2, 500, bytes=64, copyKind=2, srcKind=2, dstKind=1),
            on_gpu(12, None, 600, bytes=4096, copyKind=12, migrationCause=2),
        ],
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[on_gpu(12, 3, 700)],
        CUDA_UM_GPU_PAGE_FAULT_EVENTS=[on_gpu(12, None, 800, numberOfPageFaults=5)],
        CUPTI_ACTIVITY_KIND_RUNTIME=[
            call(11, 1, 1, 130),
            call(12, 1, 1, 130),
            call(11, 2, 2, 350),
            call(11, 1, 3, 450, name=2),
        ],
        NVTX_EVENTS=[
            nvtx("solve", 100, 500),
            nvtx("aten::add, seq = 4, op_id = 9", 110, 150),
            nvtx("NCCL", 0, None, type_=75, domain=1),
            nvtx("ncclAllReduce", 120, 140, domain=1),
            nvtx("never ended", 125, None),
        ],
    )


def test_each_process_has_its_own_launches_and_gpu(export):
    got = converted(export)
    kernels = sorted(got.named("add"), key=lambda span: span.start)
    assert [
        (
            span.start - BASE_TIME,
            span["hw.id"],
            path_of(got, span),
            span["gpu.kernel.shared_memory"],
        )
        for span in kernels
    ] == [
        (200, "GPU-uuid0", ["solve"], 48),
        (300, "GPU-uuid1", [], 48),
        (400, "GPU-uuid0", ["solve"], 48),
    ]
    assert kernels[0]["gpu.operator.name"] == "aten::add"
    assert path_of(got, got.one("sync event")) == ["solve"]
    assert [(each.rank, each.pid) for each in load(got.folder).processes] == [(0, 11), (1, 12)]


def test_copies_graphs_and_paging(export):
    got = converted(export)
    assert got.one("memcpy device_to_host")["gpu.transfer.pageable"] is False
    migration = got.one("migration device_to_host")
    assert migration["gpu.migration.trigger"] == "cpu_page_fault"
    assert got.one("graph").start == BASE_TIME + 700
    assert got.total("gpu.page_faults") == 5


def test_an_export_that_is_cut_off(export, tmp_path):
    export.write_bytes(export.read_bytes()[:10_000])
    assert foreign.is_foreign(export)
    with pytest.raises(RecordingError, match="is damaged"):
        foreign.convert(export, tmp_path, print)


def test_a_report_gets_the_command_that_exports_it(tmp_path):
    (path := tmp_path / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2026@4")
    assert foreign.is_foreign(path)
    with pytest.raises(RecordingError, match=f"`nsys export --type sqlite '{path}'`"):
        foreign.convert(path, tmp_path, print)


def test_another_database_is_not_foreign(tmp_path):
    assert not foreign.is_foreign(write_database(tmp_path / "a.sqlite", users=[{"id": 1}]))
