"""What CUPTI does wrong, or leaves out, must neither harm the program nor pass in silence."""

import shutil

import pytest

from support import programs
from support.fake_cuda import DOUBLES

GRAPHS = """
    import otel_gpu
    def replay(graph=1):
        cuda.launch(*(cuda.operation("node", graph=graph) for _ in range(3)))
    def copy():
        cuda.copy(4, cuda.DEVICE_TO_DEVICE, duration=1)
    own_fills = cuda.cupti().fake_driver_fills
"""


@pytest.mark.parametrize(
    "between",
    [
        "otel_gpu.flush()",
        "otel_gpu.flush(), cuda.launch(cuda.operation('captured'), records=0)",
        "otel_gpu.flush(), cuda.on_threads(1, lambda _: replay())()",
        "otel_gpu.pause(), otel_gpu.flush(), cuda.kernel(), otel_gpu.resume()",
        "otel_gpu.pause(), otel_gpu.flush(), replay(), otel_gpu.resume()",
        "replay(), otel_gpu.pause(), copy(), otel_gpu.flush(), replay(), otel_gpu.resume()",
    ],
)
def test_a_graph_after_a_copy_and_a_flush(on_fake_cuda, between):
    got = on_fake_cuda(
        GRAPHS,
        f"""
        replay(), copy()
        {between}
        with span("request"):
            replay()
    """,
    )
    assert got.work("request").count == 3
    assert (got.named("memset"), got.points("gpu.operation.duration", type="memset")) == ([], [])
    assert (got.dropped, got.stderr) == ({}, "")


def test_another_profilers_graph_after_our_copy_and_ours_after_its(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        profiler = cuda.profiler()
        replay(), copy(), profiler.profiler_start()
        replay(), copy()
        print(profiler.profiler_stop())
        replay()
    """,
    )
    assert got.stdout == "3\n"
    assert (got.total("gpu.kernel.launches"), got.dropped) == (6, {"other_profiler": 2})


@pytest.mark.parametrize(("version", "fills"), [("130001", "1 1 2"), ("130202", "0 0 0")])
def test_we_fill_only_where_a_copy_may_be_stale(on_fake_cuda, version, fills):
    got = on_fake_cuda(
        GRAPHS,
        """
        counts = []
        for before in copy, cuda.kernel, copy:
            before(), replay(), replay(), counts.append(own_fills())
        print(*counts)
    """,
        FAKE_CUPTI_VERSION=version,
    )
    assert got.stdout == f"{fills}\n"


@pytest.mark.parametrize("capture", ["all", "sampled"])
@pytest.mark.parametrize(("version", "switches"), [("130001", False), ("130202", True)])
def test_a_pause_switches_the_records_of_copies_only_where_that_is_safe(
    on_fake_cuda, capture, version, switches
):
    got = on_fake_cuda(
        GRAPHS,
        """
        def work(size):
            cuda.copy(size), cuda.kernel()
            cuda.launch(cuda.operation(kind=cuda.MEMSET, bytes=size))
            cuda.launch(cuda.operation(kind=cuda.MEMCPY, bytes=size, copy_kind=1, graph=1))
        before = cuda.cupti().fake_copy_switches()
        for _ in range(3):
            with span("request"):
                work(8)
                otel_gpu.pause(), work(1000), otel_gpu.resume()
                work(8)
        otel_gpu.GPUInstrumentor().uninstrument()
        work(1000), cuda.launch_many(20_000, cuda.operation(kind=cuda.MEMSET, bytes=1000))
        otel_gpu.GPUInstrumentor().instrument()
        print(cuda.cupti().fake_copy_switches() != before)
    """,
        FAKE_CUPTI_VERSION=version,
        OTEL_GPU_CAPTURE=capture,
    )
    assert (got.stdout, got.stderr, got.dropped) == (f"{switches}\n", "", {})
    assert {got.owner(operation) for operation in got.operations} == {"request"}
    assert len(got.operations) == 3 * 2 * 4


def test_a_pause_neither_hides_a_captured_copy_nor_waits_for_its_own(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        import ctypes
        def copy_with_no_launch(size):  # As in the body of a conditional node.
            record = cuda.operation(kind=cuda.MEMCPY, bytes=size, copy_kind=cuda.DEVICE_TO_DEVICE)
            cuda.cupti().fake_page(ctypes.byref(record), ctypes.c_size_t(1), ctypes.c_uint64(0))
        cuda.kernel(duration=500_000_000), copy_with_no_launch(1)
        otel_gpu.pause(), otel_gpu.flush()
        copy_with_no_launch(100), otel_gpu.flush()
        cuda.copy(100, duration=3600 * 10**9)
        print(otel_gpu.flush(30))
        otel_gpu.resume(), copy_with_no_launch(2)
    """,
        FAKE_CUPTI_VERSION="130001",
    )
    assert (got.stdout, got.dropped) == ("True\n", {})
    copies = [span for span in got.operations if span.name != "kernel"]
    assert sorted(span["gpu.transfer.size"] for span in copies) == [1, 2]


def test_records_that_cupti_writes_only_after_a_pause_has_begun(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        import ctypes
        copy = dict(kind=cuda.MEMCPY, bytes=8, copy_kind=cuda.DEVICE_TO_DEVICE)
        of_a_conditional_node = cuda.operation("body"), cuda.operation(**copy)
        otel_gpu.flush(), otel_gpu.pause(), otel_gpu.flush()
        for record in of_a_conditional_node:
            cuda.cupti().fake_write_late(ctypes.byref(record))
    """,
        FAKE_CUPTI_VERSION="130001",
    )
    names = sorted(span.name for span in got.operations)
    assert (names, got.dropped) == (["body", "memcpy device_to_device"], {})


def test_threads_take_turns_with_conditional_graphs(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        cuda.cupti().fake_create_condition()
        cuda.on_threads(4, lambda graph: [replay(graph + 1) for _ in range(10)])()
    """,
    )
    assert got.total("gpu.kernel.launches") == 4 * 10 * 3


def test_a_pause_with_host_calls_on_loses_no_later_parent(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        otel_gpu.pause(), otel_gpu.resume()
        with span("after"):
            replay()
    """,
        OTEL_GPU_API="true",
    )
    assert got.work("after")["gpu.kernel.count"] == 3


@pytest.mark.parametrize(
    ("recorded", "silent", "missing"),
    [
        ("pass", "cuda.kernels(10)", 10),
        ("cuda.kernel()", "cuda.kernels(1000)", 1000),
        ("replay()", "replay(), replay()", 2),
        ("cuda.kernel()", "cuda.kernel(), copy(), replay()", 3),
    ],
)
def test_launches_with_no_record_are_counted(on_fake_cuda, recorded, silent, missing):
    got = on_fake_cuda(GRAPHS, recorded, "cuda.cupti().fake_set_silent(True)", silent)
    (line,) = got.stderr.splitlines()
    assert "CUPTI gave no record" in line
    assert got.dropped == {"unrecorded": missing}


def test_missing_records_are_counted_while_the_program_runs(on_fake_cuda):
    got = on_fake_cuda(
        """
        import tempfile
        os.dup2((errors := tempfile.TemporaryFile()).fileno(), 2)
        cuda.kernel(), cuda.cupti().fake_set_silent(True), cuda.kernels(5)
        cuda.cupti().fake_set_silent(False), cuda.kernel()
        while not os.fstat(2).st_size:
            time.sleep(0.05)
    """
    )
    assert (got.total("gpu.kernel.launches"), got.dropped) == (2, {"unrecorded": 5})


def test_launches_that_run_nothing_are_not_missed(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        replay(), cuda.cupti().fake_refused_launch()
        cuda.launch(cuda.operation("captured"), records=0)
        cuda.launch(cuda.operation("captured", graph=1), records=0)
        cuda.cupti().fake_set_silent(True)
        cuda.copy(0), replay(graph=2)  # As an empty copy and an empty graph.
        cuda.cupti().fake_instantiate_graph(), replay()  # An empty one, under an old handle.
    """,
    )
    assert (got.dropped, got.stderr) == ({}, "")


def test_cupti_shuts_itself_down(on_fake_cuda):
    got = on_fake_cuda(
        GRAPHS,
        """
        cuda.kernel("finished"), otel_gpu.flush()
        cuda.kernel("running", duration=10**12), cuda.cupti().fake_fatal_error()
        otel_gpu.pause(), otel_gpu.resume()
        print(otel_gpu.flush(), cuda.cupti().fake_is_recording(cuda.KERNEL))
    """,
    )
    (line,) = got.stderr.splitlines()
    assert "CUPTI has shut itself down" in line
    assert "CUPTI_ERROR_NOT_COMPATIBLE" in line
    assert got.stdout == "True False\n"
    assert (got.total("gpu.kernel.launches"), got.dropped) == (1, {"unrecorded": 1})
    assert got.total("otel_gpu.feature.status", feature="cuda", status="stopped") == 1


@pytest.mark.parametrize(
    ("source", "launches"),
    [
        ("void __cuda_syscall_cnpv2LaunchDeviceV2(); void f() { CALL; }", True),
        ("void cudaGraphLaunch(); void f() { CALL; }", True),
        ("void vprintf_(); void myLaunchDevice() { CALL; }", False),
    ],
)
def test_kernels_that_launch_from_the_device_are_pointed_out(
    on_fake_cuda, tmp_path, source, launches
):
    # A cubin is an ELF image, as is what the host's compiler makes.
    (tmp_path / "module.c").write_text(source.replace("CALL", source.split()[1][:-1]))
    programs.run(["cc", "-c", "module.c"], cwd=tmp_path)
    got = on_fake_cuda("""
        import ctypes
        image = open("module.o", "rb").read()
        for size in range(len(image) + 1):
            cuda.cupti().fake_load_cubin(image[:size], ctypes.c_size_t(size))
        cuda.kernel()
    """)
    assert ["launch others from the device" in line for line in got.stderr.splitlines()] == (
        [True] * launches
    )
    assert got.total("otel_gpu.feature.status", feature="device_launches") == launches


def test_the_calls_for_several_subscribers_are_refused(on_fake_cuda):
    got = on_fake_cuda("""
        import ctypes
        handle = ctypes.c_void_p()
        print(cuda.cupti().cuptiSubscribe_v2(ctypes.byref(handle), None, None, None), handle.value)
        profiler = cuda.profiler()
        profiler.profiler_start(), cuda.kernel(duration=1), print(profiler.profiler_stop())
    """)
    not_supported = 27
    assert got.stdout == f"{not_supported} None\n1\n"


@pytest.mark.parametrize(("file", "known"), [("libcupti.so.14", False), ("libcupti-a.so.13", True)])
def test_a_loaded_cupti_gets_no_second_copy(traced, tmp_path, file, known):
    shutil.copy(DOUBLES / "libcupti.so.13", copy := tmp_path / file)
    copy.write_bytes(copy.read_bytes().replace(b"libcupti.so.13\0", b"libcupti.so.99\0"))
    got = traced(
        f"""
        import ctypes
        from support import fake_cuda as cuda
        theirs = ctypes.CDLL({str(copy)!r})
        cuda.init(with_cupti=False)
        print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line}})
        print(bool(theirs.fake_is_recording(cuda.KERNEL) & 1))
    """,
        LD_LIBRARY_PATH=str(DOUBLES),
    )
    assert got.stdout == f"{copy}\n{known}\n"
    assert (f"has loaded {copy}" in got.stderr) != known
