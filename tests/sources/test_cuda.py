import pytest

from support.programs import ROOT

GPU_0 = "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
RECORDING = ROOT.parent / "shared/data/a100_ddp_rank0.json.gz"


def test_each_kind_of_operation_arrives_under_its_span(on_fake_cuda):
    got = on_fake_cuda("""
        with span("request"):
            cuda.copy(4096, duration=2000)
            cuda.kernel("_Z4gemmPf", duration=5000, start=time.time_ns() + 500_000)
            cuda.launch(cuda.operation(kind=cuda.MEMSET, bytes=64))
            cuda.launch(cuda.operation(kind=cuda.PEER_MEMCPY, bytes=100))
            cuda.synchronize(0.01)
    """)
    assert got.stderr == ""
    work = got.work("request")
    assert {span.name for span in got.children(work)} == {
        "gemm",
        "memcpy host_to_device",
        "memcpy peer_to_peer",
        "memset",
        "sync stream",
    }
    kernel = got.one("gemm")
    assert kernel.end - kernel.start == 5000
    assert got.one("request").start < kernel.start < got.one("request").end
    assert 0 <= kernel.attributes.pop("gpu.queue.time") <= 0.0005
    assert kernel.attributes == {
        "hw.id": GPU_0,
        "hw.name": "Fake H100",
        "gpu.index": 0,
        "gpu.operation.type": "kernel",
        "gpu.stream.id": 7,
        "gpu.kernel.name": "gemm(float*)",
        "gpu.kernel.grid": [8, 1, 1],
        "gpu.kernel.block": [256, 1, 1],
        "gpu.kernel.registers": 64,
        "gpu.kernel.shared_memory": 1024,
        "gpu.kernel.occupancy": 0.5,  # 65,536 registers hold 1,024 of 2,048 threads.
        "gpu.kernel.occupancy_limit": "registers",
        "gpu.kernel.local_memory": 0,
        "gpu.kernel.category": "matmul",
    }
    upload = got.one("memcpy host_to_device")
    assert (upload["gpu.transfer.size"], upload["gpu.transfer.pageable"]) == (4096, True)
    assert got.one("memset")["gpu.memory.size"] == 64

    assert (work.count, work["gpu.kernel.count"], work["gpu.transfer.size"]) == (5, 1, 4196)
    assert work["gpu.operation.time"] == pytest.approx(9e-6)
    assert work["gpu.busy.time"] <= 9e-6 < 0.01 <= work["gpu.sync.time"]
    assert work["gpu.top_kernels"] == ["gemm: 0.005 ms in 1"]
    assert got.total("gpu.transfer.size", direction="host_to_device", id=GPU_0) == 4096
    assert got.total("gpu.kernel.time", name="gemm") == pytest.approx(5e-6)
    assert got.total("otel_gpu.capture.time") >= 0.01
    assert got.dropped == {}


def test_each_device_gets_its_own_work_span(on_fake_cuda):
    got = on_fake_cuda("""
        with span("step"):
            cuda.kernel(device=0), cuda.kernel(device=1), cuda.kernel(device=1)
    """)
    works = got.children(got.one("step"))
    assert {(work["gpu.index"], work["hw.id"][4:6], work.count) for work in works} == {
        (0, "a0", 1),
        (1, "a1", 2),
    }


def test_a_graph_belongs_to_the_span_that_replays_it(on_fake_cuda):
    got = on_fake_cuda("""
        with span("capture"):
            cuda.launch(cuda.operation("node"), records=0)
        for name in "first", "second":
            with span(name):
                cuda.launch(*(cuda.operation("node", graph=3) for _ in range(4)))
    """)
    assert sorted(got.owner(node) for node in got.named("node")) == ["first"] * 4 + ["second"] * 4
    assert {node["gpu.graph.id"] for node in got.named("node")} == {3}


def test_correlation_ids_may_wrap(on_fake_cuda):
    got = on_fake_cuda("""
        cuda.cupti().fake_set_correlation(2**32 - 3)
        for i in range(6):
            with span(f"k{i}"):
                cuda.kernel(f"k{i}")
    """)
    assert [got.owner(kernel) for kernel in got.operations] == [f"k{i}" for i in range(6)]


def test_bad_times_are_counted_and_kept_out(on_fake_cuda):
    got = on_fake_cuda("""
        now = time.time_ns()
        cuda.kernel("good")
        cuda.kernel("bad", start=0, end=0)
        cuda.kernel("bad", start=now, end=now - 1)
        cuda.kernel("bad", start=1, end=now)
        cuda.kernel("bad", start=now, end=2**64 - 1)
        cuda.kernel("bad", start=now, end=2 * now)
    """)
    assert [span.name for span in got.operations] == ["good"]
    assert got.dropped == {"unfinished": 1, "invalid_time": 4}


def test_work_stays_open_until_a_long_kernel_is_reported(on_fake_cuda):
    got = on_fake_cuda("""
        with span("request"):
            cuda.kernels(2000, ["short"])
            cuda.kernel("long", duration=1_200_000_000)
        time.sleep(1.3)
    """)
    assert got.work("request").count == 2001
    assert got.one("long").end - got.one("long").start == 1_200_000_000


def test_a_kernel_still_running_at_exit_is_counted_and_spares_the_others(on_fake_cuda):
    got = on_fake_cuda("""
        cuda.kernel("done")
        cuda.kernel("endless", duration=10**12)
        cuda.kernel("done")
    """)
    assert [span.name for span in got.operations] == ["done", "done"]
    assert got.dropped == {"unfinished": 1}


@pytest.mark.skipif(not RECORDING.exists(), reason=f"{RECORDING} is absent")
def test_a_real_training_run_is_replayed_exactly(on_fake_cuda):
    got = on_fake_cuda(f"""
        import gzip, json, random
        events = json.load(gzip.open({str(RECORDING)!r}))
        random.Random(1).shuffle(events)
        origin = min(event["ts"] for event in events)
        kinds = dict(kernel=cuda.KERNEL, gpu_memcpy=cuda.MEMCPY, gpu_memset=cuda.MEMSET)
        operations = [
            cuda.operation(
                event["name"],
                kind=kinds[event["cat"]],
                start=round((event["ts"] - origin) * 1000),
                duration=round(event["dur"] * 1000),
                stream=event["args"]["stream"],
                bytes=event["args"].get("bytes", 0),
                copy_kind=cuda.DEVICE_TO_DEVICE,
            )
            for event in events
        ]
        ahead = time.time_ns() + 4 * 10**9  # As on a device, none may start before its launch.
        with span("train"):
            for operation in operations:
                operation.start, operation.end = operation.start + ahead, operation.end + ahead
                cuda.launch(operation)
        import otel_gpu
        assert otel_gpu.flush(60)
    """)
    work = got.work("train")
    assert (work.count, work["gpu.kernel.count"]) == (2700 + 960 + 114, 2700 - 21)
    assert work["gpu.transfer.size"] == got.total("gpu.transfer.size") == 307_323_096
    assert work["gpu.operation.time"] == pytest.approx(0.165186, abs=1e-6)
    assert work["gpu.busy.time"] == got.total("gpu.busy.time") == pytest.approx(0.1575, abs=1e-6)
    assert got.total("gpu.kernel.launches") == 2700 - 21
    assert sum(point.count for point in got.points("gpu.collective.duration")) == 21
    assert sum(child.count for child in got.children(work)) == work.count
    assert max(len(span.name) for span in got.operations) < 130


@pytest.mark.parametrize("loaded_first", [True, False], ids=["imported first", "imported later"])
def test_another_profiler_gets_its_trace_and_we_resume(traced, loaded_first):
    got = traced(f"""
        from support import fake_cuda as cuda
        if {loaded_first}:
            cuda.profiler()
        cuda.init()
        profiler = cuda.profiler()
        for turn in range(2):
            with span(f"before {{turn}}"):
                cuda.kernel(f"before {{turn}}")
            assert profiler.profiler_start()
            for _ in range(10):
                cuda.kernel("profiled", duration=1)
            time.sleep(0.3)
            print(profiler.profiler_stop())
            with span(f"after {{turn}}"):
                cuda.kernel(f"after {{turn}}")
                time.sleep(0.001)
            profiler.profiler_tear_down()
            cuda.synchronize()
            assert profiler.profiler_torn_down()
    """)
    assert got.stdout.split() == ["10", "10"]
    kernels = [span for span in got.operations if span.name != "sync stream"]
    assert len(kernels) == 4
    for kernel in kernels:
        owner = got.parent(got.parent(kernel))
        assert owner.name == kernel.name
        assert owner.start <= kernel.start <= owner.end
    assert got.dropped == {"other_profiler": 20}


@pytest.mark.parametrize(
    ("start", "variables", "advice"),
    [
        (
            "cuda.init(with_cupti=False)",
            {"FAKE_CUDA_VERSION": "12080"},
            "pip install 'otel-gpu[cuda12]'",
        ),
        ("cuda.init(with_cupti=False)", {"FAKE_CUDA_VERSION": "11080"}, "CUDA 12 or later"),
        ("cuda.init()", {"FAKE_CUPTI_INCOMPATIBLE": "1"}, "CUPTI_ERROR_NOT_COMPATIBLE"),
        ("cuda.profiler().profiler_start(), cuda.init()", {}, "another profiler is using CUPTI"),
        (
            "cuda.init()",
            {"CUDA_INJECTION64_PATH": "/their/tool.so"},
            "another tool, /their/tool.so",
        ),
    ],
)
def test_unusable_cupti_gets_one_line(traced, start, variables, advice):
    got = traced(
        f"""
        from support import fake_cuda as cuda
        {start}
        print(os.environ["CUDA_INJECTION64_PATH"])
        sys.exit(3)
        """,
        exit_code=3,
        **variables,
    )
    (line,) = got.stderr.splitlines()
    assert advice in line
    assert got.stdout.strip().endswith(variables.get("CUDA_INJECTION64_PATH", "libotel_gpu.so"))


def test_proton_is_pointed_at_our_cupti_while_it_starts(on_fake_cuda, tmp_path):
    package = tmp_path / "triton/profiler"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()  # Or an installed Triton would be found first.
    (package / "libproton.py").write_text(
        "import ctypes, os\n"
        "def start(): return ctypes.CDLL(os.environ['TRITON_CUPTI_LIB_PATH'] + '/libcupti.so')\n"
    )
    (package / "profile.py").write_text("from . import libproton")
    got = on_fake_cuda(
        """
        from triton.profiler.profile import libproton
        ours = libproton.start()._handle == cuda.cupti()._handle
        print(ours, os.environ["TRITON_CUPTI_LIB_PATH"])
    """,
        TRITON_CUPTI_LIB_PATH="/bundled",
    )
    assert got.stdout == "True /bundled\n"
